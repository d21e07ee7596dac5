"""Where a case crashed or hung. It is stored as `details.backtrace`."""

from collections.abc import Mapping, Sequence
from typing import Any

from msgspec import Struct, convert, to_builtins

SIGNAL_HANDLER = "<signal handler called>"
"""The function of the frame between a handler and the code that its signal interrupted."""


class Frame(Struct, frozen=True):
    """One call. What is unknown is None."""

    function: str | None = None
    """Demangled."""
    file: str | None = None
    line: int | None = None
    library: str | None = None
    """The file name of the shared library or the program that holds the code."""


Stack = tuple[Frame, ...]
"""Innermost first."""


def stack_details(frames: Sequence[Frame], delegate: str | None = None) -> dict[str, Any]:
    """What to add to a result's details. `delegate` is the file name of the delegate's library."""
    return {"backtrace": to_builtins(list(frames))} | (
        {"delegate_library": delegate} if delegate else {}
    )


def no_stack_details(reason: str) -> dict[str, Any]:
    """The reason completes "No stack: ...", as in "the case did not crash again"."""
    return {"no_backtrace": reason}


def stack_of(details: Mapping[str, Any]) -> Stack:
    """Empty where none was taken."""
    return convert(details.get("backtrace") or (), Stack)


def why_no_stack(details: Mapping[str, Any]) -> str:
    """Empty where there is one, or none was asked for."""
    return str(details.get("no_backtrace", ""))
