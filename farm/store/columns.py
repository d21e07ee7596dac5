"""Stored values, checked as they are read. SQLite checks its pages, but not what is on them.

Each `load_` function raises one of `DAMAGE` for a value that farm cannot have written.
"""

import json
import re
from datetime import datetime
from functools import cache
from math import isfinite
from typing import Any

from msgspec import Struct, ValidationError, convert

from farm.core.criteria import Criteria
from farm.core.gate import Gate
from farm.core.results import Attempt, Blame, Flag, Outcome
from farm.core.runs import ExitStatus
from farm.core.selection import Selection
from farm.core.stacks import Stack
from farm.core.timing import Timing

DAMAGE = (ValueError, TypeError, LookupError, AttributeError, RecursionError, ValidationError)

# A later farm may add flags, blames and keys without changing the format. They are passed over.
FLAGS = {flag.value: flag for flag in Flag}
BLAMES = {blame.value: blame for blame in Blame}


class _Setback(Struct):
    summary: str = ""


class _SiblingTry(Struct):
    device: str
    outcome: str


class _Details(Struct):
    """Those that reports compute with. There may be others."""

    after: str = ""
    known: str = ""
    because: str | None = None
    evidence: str | None = None
    signal: str | None = None
    timeout: float | None = None
    cases: tuple[str, ...] = ()
    sibling_tries: tuple[_SiblingTry, ...] = ()
    total_ops: int | None = None
    delegated_ops: int | None = None
    less_delegated: _Setback | None = None
    slower: _Setback | None = None
    refused_ops: list[str] | dict[str, Any] = []
    fallback_ops: list[str] | dict[str, Any] = []
    first_bad_op: dict[str, Any] | None = None
    max_error: float | None = None
    allowed_error: float | None = None
    latency: float | None = None
    reference_latency: float | None = None
    timing: Timing | None = None
    reference_timing: Timing | None = None
    not_timed: str = ""
    backtrace: Stack | None = None
    no_backtrace: str = ""
    delegate_library: str = ""


def load_time(column: str) -> datetime:
    time = datetime.fromisoformat(column)
    if time.tzinfo is None:
        raise ValueError("a time has no zone")
    return time


def load_seconds(column: float) -> float:
    if not isfinite(column):
        raise ValueError("a duration has no end")
    return column


def load_bool(column: int) -> bool:
    return {0: False, 1: True}[column]


def load_stop(column: int | None) -> ExitStatus | None:
    if column == ExitStatus.OK:
        raise ValueError("a run that was stopped is not OK")
    return None if column is None else ExitStatus(column)


def load_selection(column: str) -> Selection:
    return convert(json.loads(column), Selection)


@cache
def load_flags(column: str) -> tuple[Flag, ...]:
    if not re.fullmatch("[a-z0-9_ -]*", column):
        raise ValueError("a flag is no word")
    return tuple(FLAGS[flag] for flag in column.split() if flag in FLAGS)


def load_observed(column: str) -> dict[str, str]:
    return convert(json.loads(column), dict[str, str])


def load_unnamed(column: str | None) -> dict[Outcome, int] | None:
    return None if column is None else convert(json.loads(column), dict[Outcome, int])


def load_details(column: str) -> dict[str, Any]:
    if column == "{}":
        return {}
    details: dict[str, Any] = json.loads(column)
    convert({key: details[key] for key in details.keys() & _Details.__struct_fields__}, _Details)
    return details


class _Attempts(Struct, array_like=True):
    """msgspec remembers how to check a Struct, and would work out a bare type for each row."""

    rows: list[tuple[str, Outcome, float]]


def load_attempts(column: str) -> tuple[Attempt, ...]:
    rows = convert([json.loads(column)], _Attempts).rows
    return tuple(Attempt(device, outcome, load_seconds(time)) for device, outcome, time in rows)


def load_criteria(text: str) -> Criteria:
    stored = json.loads(text)
    for cause in stored.get("causes", ()):
        cause["blame"] = BLAMES.get(cause["blame"])
    stored["fail_on"] = [flag for flag in stored.get("fail_on", ()) if flag in FLAGS]
    return convert(stored, Criteria)


def load_gate(text: str) -> Gate:
    return convert(json.loads(text), Gate)
