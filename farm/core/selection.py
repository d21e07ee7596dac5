"""Choosing cells and cases by globs on whole names."""

import re
from collections.abc import Sequence
from fnmatch import translate
from functools import cache

from msgspec import Struct

from farm.core.backends import has_left_common, is_unit_tests
from farm.core.cells import COMMON, Case, Cell, Kind


@cache
def _compile(glob: str) -> re.Pattern[str]:
    # Only * and ? are wildcards: brackets are common in the names of cases.
    return re.compile(translate(glob.replace("[", "[[]")), re.IGNORECASE)


def matches(globs: Sequence[str], name: str) -> bool:
    """Whether any of the globs matches. No globs at all match everything."""
    return not globs or any(_compile(glob).match(name) for glob in globs)


def cell_matches(
    cell: Cell, targets: Sequence[str], tflite: Sequence[str], backends: Sequence[str]
) -> bool:
    return all(map(matches, (targets, tflite, backends), cell.names.values()))


class Selection(Struct, frozen=True):
    """OR within a field, AND across them. An empty field selects everything."""

    targets: tuple[str, ...] = ()
    tflite: tuple[str, ...] = ()
    backends: tuple[str, ...] = ()
    suites: tuple[str, ...] = ()
    cases: tuple[str, ...] = ()
    models: tuple[str, ...] = ()
    picked: tuple[str, ...] = ()
    """Where only some of the cases that the globs select were run, what picked them."""
    axes: tuple[str, ...] = ()
    """Each is `NAME=GLOB`. OR within an axis, AND across them."""
    devices: tuple[str, ...] = ()

    @property
    def is_everything(self) -> bool:
        return self == Selection()

    @property
    def wants_tests(self) -> bool:
        return bool(self.suites or self.cases) or not self.models

    @property
    def wants_models(self) -> bool:
        return bool(self.models) or not (self.suites or self.cases)

    def includes(self, case: Case, subcase: str | None = None) -> bool:
        """As a backend's `subcase`, a test is also matched by `SUITE/BACKEND`."""
        if case.kind is Kind.MODEL:
            return self.wants_models and matches(self.models, case.name)
        in_suite = matches(self.suites, case.suite) or (
            subcase is not None and matches(self.suites, f"{case.suite}/{subcase}")
        )
        return self.wants_tests and in_suite and matches(self.cases, case.name)

    def includes_in(self, cell: Cell, case: Case) -> bool:
        """For a case that is known to belong to this cell."""
        if self.includes(case):
            return True
        if cell.backend == COMMON or not self.includes(case, cell.backend):
            return False
        return is_unit_tests(case.binary) or has_left_common(cell, case)


EVERYTHING = Selection()
