"""Arm NN's other ways to tie a test to a backend, and what it says when it lacks one."""

import re
from collections.abc import Sequence

from farm.core.cells import COMMON, Case, Cell, Kind, backend_of, first_named

_UNIT_TESTS_WORDS = {
    "Ref": "CpuRef",
    "Compute_Reference": "CpuRef",
    "Neon": "CpuAcc",
    "Cl": "GpuAcc",
    "TosaRef": COMMON,  # Another backend, and no CpuRef.
}
_UNKNOWN = re.compile(r"Requested unknown backend (\w+)")
_NONE_LEFT = re.compile(r"No known backend specified|Invoked Optimize with no backends specified")


def unit_tests_backend_of(case: Case) -> str:
    """Arm NN's `UnitTests` has words of its own for the backends. They mean nothing elsewhere."""
    if case.binary.rpartition("/")[2] != "UnitTests":
        return COMMON
    word = first_named(case, tuple(_UNIT_TESTS_WORDS))
    return _UNIT_TESTS_WORDS[word] if word else COMMON


def has_left_common(cell: Cell, case: Case) -> bool:
    """Whether it is in a backend's cell that it is not named after, as for a subcase."""
    in_backend = case.kind is Kind.TEST and cell.backend != COMMON
    return in_backend and backend_of(case, [cell.backend]) == COMMON


def unknown_backends(output: str) -> list[str]:
    """Those that Arm NN was asked for and did not have."""
    return _UNKNOWN.findall(output)


def lacks_any_backend(output: str, listed: Sequence[str]) -> bool:
    """Whether Arm NN refused to start because it was given none of the `listed` backends."""
    return bool(_NONE_LEFT.search(output)) and set(listed).isdisjoint(unknown_backends(output))
