"""The paths and messages between a server, its clients and its workers.

A message is JSON. A reader ignores the fields that it does not know, so adding one that has a
default needs no new `VERSION`. An error is `{"error": "..."}` with a status of 400 or more.
"""

import json
import re
from typing import Annotated, TypeVar
from urllib.parse import quote

from msgspec import Meta, Struct, ValidationError, convert, to_builtins

from farm.core.availability import DeviceStatus
from farm.core.events import Event
from farm.core.runs import ExitStatus
from farm.lab.errors import BadMessage

VERSION = 1
VERSION_HEADER = "Farm-Protocol"

MAX_MESSAGE_BYTES = 64 << 20
MAX_FILE_BYTES = 4 << 30
LONG_POLL_SECONDS = 20.0
"""The longest that the server holds a request for which it has no news."""

DIGEST = re.compile(r"\A[0-9a-f]{64}\Z")
Digest = Annotated[str, Meta(pattern=DIGEST.pattern)]
"""The SHA-256 of a file's content."""

# For any token.
WHOAMI = "/api/lab/whoami"  # GET -> Identity

# For clients.
MISSING_FILES = "/api/lab/missing-files"  # POST Digests -> Digests
FILE = "/api/lab/files/{digest}"  # PUT bytes. A worker may GET those of its open shares.
RUNS = "/api/lab/runs"  # POST an order -> Accepted
PROGRESS = "/api/lab/runs/{run}/progress"  # GET ?after=CURSOR -> Progress, as a long poll
CANCEL = "/api/lab/runs/{run}/cancel"  # POST Cancel

# For workers. The token says which worker it is.
PRESENCE = "/api/lab/presence"  # POST Presence
ATTEMPTS = "/api/lab/runs/{run}/attempts"  # POST -> the attempt's number and its share
EVENTS = "/api/lab/runs/{run}/events"  # POST Events -> Acknowledged
TUNNEL = "/api/lab/temporal"  # A WebSocket that carries bytes to the embedded Temporal.


class Identity(Struct, frozen=True):
    name: str
    role: str
    farm_version: str
    """The server's."""


class Digests(Struct, frozen=True):
    digests: tuple[Digest, ...]


class Accepted(Struct, frozen=True):
    run: str


class Progress(Struct, frozen=True):
    cursor: str
    """What to send as `after` next time."""
    events: tuple[Event, ...] = ()
    finished: bool = False


class Cancel(Struct, frozen=True):
    status: ExitStatus = ExitStatus.SIGINT


class Presence(Struct, frozen=True):
    """A worker says now and then that it is there, and what it has."""

    farm_version: str
    devices: tuple[DeviceStatus, ...] = ()


class Events(Struct, frozen=True):
    """An attempt numbers its events from 0, so sending one twice is harmless."""

    attempt: int
    first: int
    events: tuple[Event, ...]
    last: bool = False
    """Whether the share has ended with these."""


class Acknowledged(Struct, frozen=True):
    stored: int
    """How many of the attempt's events are committed."""


Message = TypeVar("Message")


def path_to(template: str, **parts: str) -> str:
    return template.format_map({name: quote(part, safe="") for name, part in parts.items()})


def encode(message: object) -> bytes:
    # Python's own encoder, since msgspec's refuses a file name that is not UTF-8, and drops NaN.
    return json.dumps(to_builtins(message), separators=(",", ":")).encode()


def decode(data: bytes, kind: type[Message]) -> Message:
    try:
        return convert(json.loads(data), kind)
    except (ValueError, ValidationError, RecursionError) as error:
        raise BadMessage(f"The message is not a valid {kind.__name__}: {error}.") from error
