"""The three things that a bundle can hold. Paths are relative to its top, with `/` between."""

from msgspec import Struct

from farm.bundles.content import Content


class File(Struct, frozen=True):
    path: str
    mode: int
    content: Content


class Folder(Struct, frozen=True):
    path: str
    mode: int


class Symlink(Struct, frozen=True):
    path: str
    target: str


Entry = File | Folder | Symlink


def file_mode(mode: int) -> int:
    """Without setuid and its kin, which a device's root must not be handed."""
    return mode & 0o777


def folder_mode(mode: int) -> int:
    """Open to its owner, or it could be neither filled nor removed on a device."""
    return mode & 0o777 | 0o700
