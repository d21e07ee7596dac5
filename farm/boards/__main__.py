"""`python -m farm.boards ACTION FOLDER`: what a board's ssh_config and `recover` command call."""

import argparse
import os
import socket
import sys
import threading
from contextlib import suppress
from pathlib import Path

from farm.boards.board import Board
from farm.boards.emulator import LOOPBACK
from farm.core.errors import FarmError

_CHUNK = 256 * 1024


def _connect(board: Board) -> None:
    """Joins standard input and output to the board's SSH server, until either side ends."""
    with board.in_use() as port, socket.create_connection((LOOPBACK, port)) as server:
        server.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        threading.Thread(target=_send_input, args=[server], daemon=True).start()
        with suppress(ConnectionError), open(sys.stdout.fileno(), "wb", closefd=False) as output:
            while data := server.recv(_CHUNK):
                output.write(data)
                output.flush()


def _send_input(server: socket.socket) -> None:
    with suppress(OSError):
        while data := os.read(sys.stdin.fileno(), _CHUNK):
            server.sendall(data)
    # Both ways, as a board that has hung would never close its side.
    with suppress(OSError):
        server.shutdown(socket.SHUT_RDWR)


def main() -> None:
    actions = {
        "connect": _connect,
        "reset": Board.reset,
        "off": Board.cut_power,
        "run": Board.run_until_idle,
    }
    parser = argparse.ArgumentParser(prog="python -m farm.boards")
    parser.add_argument("action", choices=actions)
    parser.add_argument("folder", type=Path)
    arguments = parser.parse_args()
    try:
        actions[arguments.action](Board(arguments.folder))
    except (FarmError, OSError) as error:
        sys.exit(str(error))


if __name__ == "__main__":
    main()
