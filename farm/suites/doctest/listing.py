"""The cases that a binary says it has."""

import re
from collections import Counter

from farm.core.cells import Case, Kind
from farm.suites.doctest.tags import Scanner, Tag
from farm.suites.framework import Listing, Place

# Positions hold only if every process has the same order, and a program's `main` may shuffle.
IN_ORDER = "--dt-order-by=file"
# With the prefix, options also work in a build that leaves the short ones to the program.
LIST = ("--dt-list-test-cases", "--dt-reporters=xml", IN_ORDER)
# Before 2.4.9 nothing marks a skipped case, so it is known by being in this listing alone.
LIST_WITH_SKIPPED = (*LIST, "--dt-no-skip")
_VERSION = re.compile(rb'<doctest [^<>]*version="(\d{1,3})\.(\d{1,3})\.(\d{1,3})"')


def place_of(tag: Tag, suite: str) -> Place:
    return Place(suite, *(tag.attributes.get(key, "") for key in ("name", "filename", "line")))


def may_skip_some(listed_with_skipped: bytes) -> bool:
    version = _VERSION.search(listed_with_skipped)
    marks_them = version and tuple(map(int, version.groups())) >= (2, 4, 9)
    return not marks_them or b' skipped="true"' in listed_with_skipped


def read_listing(binary: str, listed: bytes, listed_with_skipped: bytes) -> Listing | None:
    """None unless both are whole listings."""
    every = _places(listed_with_skipped)
    runnable = every if listed == listed_with_skipped else _places(listed)
    if runnable is None or every is None:
        return None
    repeats: Counter[tuple[str, str]] = Counter()
    cases: dict[tuple[Place, int], Case] = {}
    for place, nth in dict.fromkeys([*every, *runnable]):
        suite, name = place[:2]
        cases[place, nth] = Case.named(
            Kind.TEST, name, binary=binary, suite=suite, repeat=repeats[suite, name]
        )
        repeats[suite, name] += 1
    places = {case: place for (place, _), case in cases.items()}
    return Listing(places, tuple(cases[entry] for entry in runnable))


def _places(output: bytes) -> list[tuple[Place, int]] | None:
    """Each case's name and source line, and how many before it share those."""
    seen: Counter[Place] = Counter()
    places: list[tuple[Place, int]] = []
    for tag in Scanner().feed(output[output.rfind(b"<doctest ", 0, output.find(b"</doctest>")) :]):
        if not isinstance(tag, Tag):
            continue
        if tag.name == "OverallResultsTestCases" and "unskipped" in tag.attributes:
            return places if len(places) == tag.number("unskipped") else None
        if tag.name == "TestCase":
            place = place_of(tag, tag.attributes.get("testsuite", ""))
            places.append((place, seen[place]))
            seen[place] += 1
    return None
