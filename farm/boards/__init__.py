"""Whole ARM boards under qemu, each with a kernel of its own, from Debian's packages.

    board = create_board(folder, "rpi4", BoardSpec(architecture="arm64"))

A target reaches it with `host: rpi4` and `board.ssh_config`. It starts when something logs in, and
turns itself off when nothing has been logged in for a while. None of this needs root.
"""

from farm.boards.board import Board
from farm.boards.creating import create_board
from farm.boards.spec import BoardSpec

__all__ = ["Board", "BoardSpec", "create_board"]
