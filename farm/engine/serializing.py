"""Requests and events as JSON, so that a run can be carried out on another host."""

import json
from pathlib import Path
from typing import Any

from msgspec import convert, to_builtins

from farm.core.events import Event
from farm.engine.request import Request


def to_json(value: Request | Event) -> str:
    # Python's own encoder, since msgspec's refuses a file name that is not UTF-8, and drops NaN.
    return json.dumps(to_builtins(value, enc_hook=_as_text), separators=(",", ":"))


def request_from_json(text: str) -> Request:
    return convert(json.loads(text), Request, dec_hook=_from_text)


def event_from_json(text: str) -> Event:
    event: Event = convert(json.loads(text), Event)
    return event


def _as_text(value: object) -> str:
    if not isinstance(value, Path):
        raise TypeError(f"{type(value).__name__} is not plain data")
    return str(value)


def _from_text(kind: type, text: Any) -> object:
    return kind(text)
