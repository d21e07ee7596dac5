"""Choosing cells and cases by globs on whole names."""

import re
from collections.abc import Sequence
from fnmatch import translate
from functools import cache

from msgspec import Struct

from farm.core.cells import Case, Kind


@cache
def _compile(glob: str) -> re.Pattern[str]:
    # Only * and ? are wildcards: brackets are common in the names of cases.
    return re.compile(translate(glob.replace("[", "[[]")), re.IGNORECASE)


def matches(globs: Sequence[str], name: str) -> bool:
    """Whether any of the globs matches. No globs at all match everything."""
    return not globs or any(_compile(glob).match(name) for glob in globs)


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

    @property
    def is_everything(self) -> bool:
        return self == Selection()

    @property
    def wants_tests(self) -> bool:
        return bool(self.suites or self.cases) or not self.models

    @property
    def wants_models(self) -> bool:
        return bool(self.models) or not (self.suites or self.cases)

    def includes(self, case: Case) -> bool:
        if case.kind is Kind.MODEL:
            return self.wants_models and matches(self.models, case.name)
        return (
            self.wants_tests and matches(self.suites, case.suite) and matches(self.cases, case.name)
        )
