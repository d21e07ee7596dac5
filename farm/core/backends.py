"""Arm NN's other ways to tie a test to a backend, and what it says when it lacks one."""

import re
from collections.abc import Sequence

from farm.core.cells import COMMON, Case, Cell, Kind, backend_of, first_named

RARER_BACKENDS = ("GpuFsa", "TosaRef", "EthosNAcc")
"""Arm NN's others. Their subcases are shut out too, unless the target lists them."""

_UNIT_TESTS_WORDS = {
    "Ref": "CpuRef",
    "Compute_Reference": "CpuRef",
    "Neon": "CpuAcc",
    "Cl": "GpuAcc",
    "TosaRef": COMMON,  # Another backend, and no CpuRef.
}
_UNKNOWN = re.compile(r"Requested unknown backend (\w+)")
_NONE_LEFT = re.compile(r"No known backend specified|Invoked Optimize with no backends specified")


def is_unit_tests(binary: str) -> bool:
    """Arm NN's `UnitTests` has words of its own for the backends. They mean nothing elsewhere."""
    return binary.rpartition("/")[2] == "UnitTests"


def unit_tests_backend_of(case: Case, known: Sequence[str]) -> str:
    words = _UNIT_TESTS_WORDS | {backend: backend for backend in known}
    word = first_named(case, tuple(words))
    return words[word] if word else COMMON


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
