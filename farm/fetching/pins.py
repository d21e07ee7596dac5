"""The wheels that farm may fetch, with their hashes. `scripts/dev.py pin` writes the list."""

from pathlib import Path

from msgspec import Struct

_LIST = Path(__file__).with_name("wheels.sha256")


class Package(Struct, frozen=True):
    name: str
    purpose: str
    """It completes "farm needs it to ..."."""
    wanted: str = ".*"
    unwanted: str = ""
    """With `wanted`, the patterns that choose which of the wheel's files are kept."""
    for_platform: str | None = None
    """Set to take that platform's wheel for Python 3.11, whatever this machine is."""
    remedy: str = ""
    """What can be done on a machine for which it has no wheel."""


def pinned_wheels(package: Package) -> dict[str, str]:
    """The SHA-256 of each, by its file name."""
    prefix = f"{package.name.replace('-', '_')}-"
    lines = map(str.split, _LIST.read_text().splitlines())
    return {file: digest for digest, file in lines if file.startswith(prefix)}


def pinned_version(package: Package) -> str:
    [version] = {file.split("-")[1] for file in pinned_wheels(package)}
    return version
