"""A binary's cases, from the XML file that GoogleTest writes and no library prints into."""

import re
from collections.abc import Iterator, Sequence

from farm.core.cells import Case, Kind
from farm.suites.framework import Listing, Place, Query, Variables
from farm.suites.gtest.report import unescape

EVERYTHING = "--gtest_filter=*"

_NOTHING = "--gtest_filter=NoSuchSuite.NoSuchCase"
_NO_SHARD = 1_000_000_000
_ELEMENT = re.compile(r'<(testsuite|testcase) name="([^"]*)"')
_SUITE = re.compile(r"^(\S.*?)\.(?:  # TypeParam = .*)?\n((?:  \S.*\n)+)", re.MULTILINE)
# One from `RegisterTest` may have spaces in it.
_NAME = re.compile(r"^  (.*?)(?:  # GetParam\(\) = .*)?$", re.MULTILINE)
_DISABLED = re.compile(r"(?:^|/)DISABLED_")


def shard(index: int, total: int) -> Variables:
    """Every `total`th case that the filter leaves, from the one at `index` on."""
    return (("GTEST_TOTAL_SHARDS", str(total)), ("GTEST_SHARD_INDEX", str(index)))


def next_listing(outputs: Sequence[bytes], file: str) -> Query | None:
    """All the cases, and then those of a filter that matches none."""
    to_file = f"--gtest_output=xml:{file}"
    if not outputs:
        return Query(("--gtest_list_tests", EVERYTHING, to_file), writes_file=True)
    has_list_file = _is_xml(outputs[0])
    if not has_list_file and b"\n  " not in outputs[0]:
        return None  # It lists nothing, and may run its cases whatever it is told.
    if len(outputs) == 1 and not has_list_file:
        # 1.8.0 writes the file only after a run. An empty shard names every case and runs none.
        return Query((EVERYTHING, to_file), shard(_NO_SHARD - 1, _NO_SHARD), writes_file=True)
    if len(outputs) == (1 if has_list_file else 2):
        return Query(("--gtest_list_tests", _NOTHING, to_file), writes_file=True)
    return None


def read_listing(binary: str, outputs: Sequence[bytes]) -> Listing | None:
    """None if it names no case. What was printed counts only where no file was written."""
    whole = next(filter(_is_xml, outputs[:2]), outputs[0])
    cases = {
        Case.named(Kind.TEST, place.name, binary=binary, suite=place.suite): place
        for place in _places_in(whole)
    }
    if not cases:
        return None
    enabled = (case for case in cases if not any(map(_DISABLED.search, (case.suite, case.name))))
    despite_filter = {place.name for place in _places_in(outputs[-1])} if outputs[1:] else set()
    return Listing(cases, tuple(enabled), any(case.name in despite_filter for case in cases))


def _is_xml(output: bytes) -> bool:
    return output.startswith(b"<?xml") and output.rstrip().endswith(b"</testsuites>")


def _places_in(output: bytes) -> Iterator[Place]:
    text = output.decode(errors="replace")
    if not _is_xml(output):
        for suite, lines in _SUITE.findall(text):
            yield from (Place(suite, name) for name in _NAME.findall(lines))
        return
    suite = ""
    for element, name in _ELEMENT.findall(text):
        if element == "testsuite":
            suite = unescape(name)
        elif name:
            yield Place(suite, unescape(name))
