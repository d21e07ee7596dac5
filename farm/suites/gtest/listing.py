"""The cases that `--gtest_list_tests` prints."""

import re

from farm.core.cells import Case, Kind
from farm.suites.framework import Listing, Place

_SUITE = re.compile(r"^(\S.*?)\.(?:  # TypeParam = .*)?\n((?:  \S.*\n)+)", re.MULTILINE)
# One from `RegisterTest` may have spaces in it.
_NAME = re.compile(r"^  (.*?)(?:  # GetParam\(\) = .*)?$", re.MULTILINE)
_DISABLED = re.compile(r"(?:^|/)DISABLED_")


def read_listing(binary: str, output: bytes) -> Listing | None:
    """None if it names no case."""
    cases = {
        Case.named(Kind.TEST, name, binary=binary, suite=suite): Place(suite, name)
        for suite, lines in _SUITE.findall(output.decode(errors="replace"))
        for name in _NAME.findall(lines)
    }
    enabled = (case for case in cases if not any(map(_DISABLED.search, (case.suite, case.name))))
    return Listing(cases, tuple(enabled)) if cases else None
