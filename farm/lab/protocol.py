"""The paths and messages between a server, its clients and its workers.

A message is JSON. A reader ignores the fields that it does not know, so adding one that has a
default needs no new `VERSION`. An error is `{"error": "..."}` with a status of 400 or more.
"""

import json
import re
from contextlib import suppress
from typing import Annotated, TypeVar
from urllib.parse import quote

from msgspec import Meta, Struct, convert, to_builtins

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
PRESENCE_SECONDS = 10.0

DIGEST = re.compile(r"\A[0-9a-f]{64}\Z")
Digest = Annotated[str, Meta(pattern=DIGEST.pattern)]
"""The SHA-256 of a file's content."""

# For any token.
WHOAMI = "/api/lab/whoami"  # GET -> Identity

# For clients.
MISSING_FILES = "/api/lab/missing-files"  # POST Digests -> Digests
FILE = "/api/lab/files/{digest}"  # PUT bytes. A worker may GET those of its open shares.
RUNS = "/api/lab/runs"  # POST Submission -> Accepted
PROGRESS = "/api/lab/runs/{run}/progress"  # GET ?after=CURSOR -> Progress, as a long poll
CANCEL = "/api/lab/runs/{run}/cancel"  # POST Cancel

# For workers. The token says which worker it is.
PRESENCE = "/api/lab/presence"  # POST Presence, every PRESENCE_SECONDS
ATTEMPTS = "/api/lab/runs/{run}/attempts"  # POST -> Attempt
EVENTS = "/api/lab/runs/{run}/events"  # POST Events -> Acknowledged
TUNNEL = "/api/lab/temporal"  # A WebSocket that carries bytes to the embedded Temporal.


class Identity(Struct, frozen=True):
    name: str
    role: str
    farm_version: str
    """The server's."""


class Digests(Struct, frozen=True):
    digests: tuple[Digest, ...]


class Submission(Struct, frozen=True):
    order: str
    """From `order_to_json`. One that has a `run_id` resumes that run."""
    key: Annotated[str, Meta(min_length=1, max_length=100)]
    """Random. With the same key again, the answer is the same run, so a client may retry."""
    label: Annotated[str, Meta(pattern=r"\S")] | None = None


class Accepted(Struct, frozen=True):
    run: str
    cursor: str = ""
    """The first `after`."""
    warnings: tuple[str, ...] = ()


class Progress(Struct, frozen=True):
    cursor: str
    """What to send as `after` next time."""
    events: tuple[Event, ...] = ()
    """For the display. Passes come without their output."""
    from_start: bool = False
    """The cursor was empty or out of date, so the events retell the run so far, from the store."""
    finished: bool = False
    """The stored run is final, with its gate."""
    error: str | None = None
    """Why the server cannot store the run now, as when its disk is full."""


class Cancel(Struct, frozen=True):
    status: ExitStatus = ExitStatus.SIGINT


class Presence(Struct, frozen=True):
    """A worker says now and then that it is there, and what it has."""

    farm_version: str
    devices: tuple[DeviceStatus, ...] = ()
    error: str | None = None
    """Why it cannot tell its devices, as when its config is broken."""


class Attempt(Struct, frozen=True):
    """Beginning one shuts out the earlier ones, so first send what is left of those."""

    number: int
    share: str | None = None
    """For `order_from_json`, with what is stored as `earlier`. None if nothing is left to do."""


class Failure(Struct, frozen=True):
    cause: str
    message: str


class Events(Struct, frozen=True):
    """An attempt numbers its events from 0, so sending one twice is harmless.

    The server refuses a group whole: with 409 if its attempt is over, with 403 if it is about
    another's cells, and with 507 while its disk is full.
    """

    attempt: int
    first: Annotated[int, Meta(ge=0)]
    events: tuple[Event, ...]
    last: bool = False
    """The share has ended with these, and gets no further attempt."""
    failure: Failure | None = None
    """With `last`: why the worker gave up. It becomes a problem of each of its targets."""


class Acknowledged(Struct, frozen=True):
    stored: int
    """How many of the attempt's events are committed. If it is below `first`, go on from here."""
    stop: bool = False
    """The run was cancelled or must end. Stop, and send what has finished with `last`."""


Message = TypeVar("Message")


def path_to(template: str, **parts: str) -> str:
    return template.format_map({name: quote(part, safe="") for name, part in parts.items()})


def encode(message: object) -> bytes:
    # Python's own encoder, since msgspec's refuses a file name that is not UTF-8, and drops NaN.
    return json.dumps(to_builtins(message), separators=(",", ":")).encode()


def decode(data: bytes, kind: type[Message]) -> Message:
    try:
        return convert(json.loads(data), kind)
    except (ValueError, RecursionError) as error:
        raise BadMessage(f"The message is not a valid {kind.__name__}: {error}.") from error


def error_in(body: bytes) -> str | None:
    """None if that is not a farm server's answer."""
    with suppress(BadMessage):
        return decode(body, dict[str, str]).get("error")
    return None
