"""The types of the keys that say how a device is reached, and where farm works on it."""

import posixpath
import re
from pathlib import Path
from typing import Annotated, NamedTuple

from pydantic import BeforeValidator, Field, ValidationInfo

from farm.config.reading import NO_PASSWORDS
from farm.config.values import beside_its_file, expand_home, from_text

_MAX_PORT = 65535


class Login(NamedTuple):
    user: str | None
    host: str


class Volume(NamedTuple):
    outside: Path
    inside: str
    read_only: bool = False


def _volume(text: object, info: ValidationInfo) -> Volume:
    if not (found := isinstance(text, str) and re.fullmatch(r"(.+?):(/[^:]*)(:ro)?", text)):
        raise ValueError("expected FOLDER:/path/inside, with :ro after it for a read-only one.")
    return Volume(beside_its_file(expand_home(found[1]), info), found[2], bool(found[3]))


def _argument(text: str) -> str:
    """These end up on the command lines of adb and of a ProxyCommand."""
    if not text or text.startswith("-") or " " in text or not text.isprintable():
        raise ValueError(
            "must be one word that does not start with `-`. "
            "Remove any options, white space and control characters."
        )
    return text


def _host(text: str) -> str:
    return _argument(text.removeprefix("[").removesuffix("]"))


def _login(text: str) -> Login:
    if "://" in text:
        raise ValueError("expected a host, not a URL. Write `host` or `user@host`.")
    user, at, host = text.rpartition("@")
    if ":" in user:
        raise ValueError(NO_PASSWORDS)
    if host.count(":") == 1 or "]:" in host:
        raise ValueError("a host cannot hold a port. Give that as `port`.")
    return Login(_argument(user) if at else None, _host(host))


def split_port(text: str) -> tuple[str, int | None]:
    """`host:22` or `[::1]:22`, with any `user@`. A bare IPv6 address has no port."""
    host = text.rpartition("@")[2]
    if "://" in text or not (host.count(":") == 1 or "]:" in host):
        return text, None
    login, _, port = text.rpartition(":")
    if not (re.fullmatch("[0-9]{1,5}", port) and 1 <= int(port) <= _MAX_PORT):
        raise ValueError(f"a port is a number from 1 to {_MAX_PORT}, as in pi@rpi4.lab:2222.")
    return login, int(port)


def _server(text: str) -> tuple[str, int]:
    found = re.fullmatch(r"(?:tcp:)?(\[.+\]|[^:]+):([0-9]{1,5})", text)
    if not found or not 1 <= int(found[2]) <= _MAX_PORT:
        raise ValueError("expected host:port, such as localhost:5037.")
    return _host(found[1]), int(found[2])


def local_workdir(text: str, folder: Path) -> str:
    return _usable_workdir(str(folder / expand_home(text)))


def remote_workdir(text: str) -> str:
    if text.startswith("~") and not re.match("~/+[^/]", text):
        raise ValueError("`~` must be followed by a folder in the login's home. Write ~/farm.")
    return _usable_workdir(text)


def _usable_workdir(path: str) -> str:
    if not posixpath.normpath(path).strip("/"):
        raise ValueError("farm cannot work in `/`. Give it a folder, such as /var/tmp/farm.")
    if re.search("[:;\r\n]", path):
        raise ValueError(
            f"LD_LIBRARY_PATH cannot hold {path!r}. Choose a path without `:`, `;` or a newline."
        )
    return path.rstrip("/")


Word = Annotated[str, from_text(_argument)]
Host = Annotated[Login, from_text(_login)]
WrittenVolume = Annotated[Volume, BeforeValidator(_volume)]
Port = Annotated[int, Field(ge=1, le=_MAX_PORT)]
Server = Annotated[tuple[str, int], from_text(_server)]
