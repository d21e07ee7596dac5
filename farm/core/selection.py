"""Choosing cells and cases by globs on whole names."""

import re
from collections.abc import Sequence
from fnmatch import translate
from functools import cache

from msgspec import Struct

from farm.core.backends import has_left_common, is_unit_tests
from farm.core.cells import COMMON, Case, Cell, Kind, Variant

_ESCAPED = re.compile(r"\\([*?,])")
_SEPARATOR = re.compile(r"(?<!\\),")


@cache
def _compile(glob: str) -> re.Pattern[str]:
    # Only * and ? are wildcards: brackets are common in the names of cases.
    plain = glob.replace("[", "[[]")
    # A name may also hold the backslash itself, so both readings count.
    readings = dict.fromkeys([_ESCAPED.sub(r"[\1]", plain), plain])
    return re.compile("|".join(map(translate, readings)), re.IGNORECASE)


def escaped(name: str) -> str:
    """A glob for this name, with a backslash before each wildcard and comma."""
    return re.sub(r"[*?,]", r"\\\g<0>", name)


def split_globs(typed: str) -> list[str]:
    """At each comma that is not escaped."""
    return _SEPARATOR.split(typed)


def matches(globs: Sequence[str], name: str) -> bool:
    """Whether any of the globs matches. No globs at all match everything."""
    return not globs or any(_compile(glob).match(name) for glob in globs)


def globs_by_axis(axes: Sequence[str]) -> dict[str, list[str]]:
    """From a list of `NAME=GLOB`."""
    globs: dict[str, list[str]] = {}
    for each in axes:
        axis, _, glob = each.partition("=")
        globs.setdefault(axis, []).append(glob)
    return globs


def axis_globs(typed: Sequence[str]) -> tuple[str, ...]:
    """Each as `NAME=GLOB`, from text such as `release=22.*,23.08`. Raises ValueError."""
    found = []
    for text in typed:
        axis = ""
        for part in split_globs(text):
            name, equals, glob = (word.strip() for word in part.rpartition("="))
            axis = name if equals else axis
            if not (axis.isidentifier() and glob):
                raise ValueError(f"{text!r} is not NAME=GLOB. Write it as in release=23.08.")
            found.append(f"{axis}={glob}")
    return tuple(found)


@cache
def variant_matches(axes: tuple[str, ...], variant: Variant) -> bool:
    """OR within an axis, AND across them. Only `*` matches on an axis that the variant lacks."""
    values = {axis.lower(): value for axis, value in variant}
    wanted = globs_by_axis([each.lower() for each in axes])
    return all(matches(globs, values.get(axis, "")) for axis, globs in wanted.items())


def cell_matches(
    cell: Cell,
    targets: Sequence[str],
    tflite: Sequence[str],
    backends: Sequence[str],
    axes: tuple[str, ...] = (),
) -> bool:
    in_matrix = all(map(matches, (targets, tflite, backends), cell.names.values()))
    return in_matrix and variant_matches(axes, cell.variant)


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
