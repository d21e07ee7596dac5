"""Making a board's folder: what it boots, its disk, its keys, and how `ssh` reaches it."""

import shlex
from pathlib import Path

import msgspec
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey
from cryptography.hazmat.primitives.serialization import (
    Encoding,
    NoEncryption,
    PrivateFormat,
    PublicFormat,
)

from farm.boards import emulator, image
from farm.boards.board import BOOT_SECONDS, Board
from farm.boards.spec import USER, BoardSpec
from farm.core.errors import UsageError
from farm.debian import Progress, no_progress


def create_board(
    folder: Path, name: str, spec: BoardSpec, progress: Progress = no_progress
) -> Board:
    """A board that is off, and that `ssh -F FOLDER/ssh_config NAME` starts and logs in to.

    If `folder` holds such a board already, it is kept, even if the folder has moved.
    """
    board = Board(folder)
    if "${" in str(board.folder) or not str(board.folder).isprintable():
        raise UsageError(
            f"ssh cannot be given the path {str(board.folder)!r}. "
            "Choose a folder without `${` or a control character."
        )
    emulator.provide_tools(progress)
    board.folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    description = msgspec.json.encode(spec)
    if not board.spec_file.exists() or board.spec_file.read_bytes() != description:
        board.spec_file.unlink(missing_ok=True)  # It comes last, and so marks a whole board.
        board.cut_power()
        _install(board, name, spec, progress)
        board.spec_file.write_bytes(description)
    board.ssh_config.write_text(_ssh_config(board, name))
    return board


def _install(board: Board, name: str, spec: BoardSpec, progress: Progress) -> None:
    host_key, login_key = Ed25519PrivateKey.generate(), Ed25519PrivateKey.generate()
    image.write_kernel(spec, board.folder / emulator.KERNEL, progress)
    image.write_initramfs(
        spec,
        board.folder / emulator.INITRAMFS,
        name,
        _for_dropbear(host_key),
        _public_line(login_key),
        progress,
    )
    emulator.make_disk(board.folder / emulator.DISK)
    board.identity_file.touch(mode=0o600)
    board.identity_file.write_bytes(
        login_key.private_bytes(Encoding.PEM, PrivateFormat.OpenSSH, NoEncryption())
    )
    # The file is for this board alone, whose port changes with each start.
    board.known_hosts.write_bytes(b"* " + _public_line(host_key))


def _public_line(key: Ed25519PrivateKey) -> bytes:
    return key.public_key().public_bytes(Encoding.OpenSSH, PublicFormat.OpenSSH) + b"\n"


def _for_dropbear(key: Ed25519PrivateKey) -> bytes:
    fields = (b"ssh-ed25519", key.private_bytes_raw() + key.public_key().public_bytes_raw())
    return b"".join(len(field).to_bytes(4) + field for field in fields)


def _ssh_config(board: Board, name: str) -> str:
    lines = [
        f"Host {name}",
        f"    User {USER}",
        f"    IdentityFile {_quoted(board.identity_file)}",
        "    IdentitiesOnly yes",
        f"    UserKnownHostsFile {_quoted(board.known_hosts)}",
        "    GlobalKnownHostsFile /dev/null",
        "    StrictHostKeyChecking yes",
        "    UpdateHostKeys no",
        f"    ProxyCommand {shlex.join(board.command('connect'))}",
        f"    ConnectTimeout {BOOT_SECONDS + 10}",
    ]
    return "".join(f"{line}\n" for line in lines).replace("%", "%%")


def _quoted(path: Path) -> str:
    escaped = str(path).replace("\\", "\\\\").replace('"', '\\"')
    return f'"{escaped}"'
