"""Arguments that run exactly the wanted cases.

Filters cannot do that alone: they have wildcards with no escape, and a name can occur twice.
`--first` and `--last` are exact, but give one range. So a filter brings the wanted cases together,
and the range is counted in what it lets through.
"""

import re
from collections.abc import Mapping, Sequence
from itertools import takewhile

from msgspec import Struct
from msgspec.structs import replace

from farm.core.cells import Case
from farm.suites.doctest.listing import IN_ORDER
from farm.suites.framework import MOST_FILTER_BYTES, Listing, Numbering, Place

_REPORTING = (
    "--dt-reporters=xml",
    "--dt-duration",
    "--dt-no-skipped-summary",
    "--dt-abort-after=0",
    IN_ORDER,
)
# Printable ASCII that no version takes for a wildcard, a separator or an escape.
_LITERAL = re.compile(r'(?:(?![*?,\\"])[ -~])+')
# The totals that doctest writes at a crash count up to that case, with those before `--first`.
_LAST_STARTED = """
totals=${1#*'<OverallResultsTestCases successes="'}
passed=${totals%%'"'*}
failed=${totals#*'" failures="'}; failed=${failed%%'"'*}
case $passed$failed in *[!0-9]*) exit ;; esac
echo $((passed + failed))
"""


class Invocation(Struct, frozen=True):
    cases: tuple[Case, ...]
    """What it runs, in order."""
    places: Mapping[Case, Place]
    first: int = 1
    filters: tuple[str, ...] = ()

    @property
    def last(self) -> int:
        return self.first + len(self.cases) - 1

    @property
    def arguments(self) -> tuple[str, ...]:
        return (*_REPORTING, *self.filters, f"--dt-first={self.first}", f"--dt-last={self.last}")

    @property
    def numbering(self) -> Numbering:
        """Of an option that is given twice, doctest takes the last."""
        return Numbering(self.first, self.last, "--dt-first=", _LAST_STARTED)

    def without_first(self, count: int) -> "Invocation":
        return replace(self, cases=self.cases[count:], first=self.first + count)


def select(listing: Listing, wanted: Sequence[Case]) -> Invocation:
    """One process for as many as it can from the front of `wanted`, and at least one."""
    plain = _range(listing, listing.runnable, listing.positions[wanted[0]] - 1, wanted)
    named = _nameable(wanted)
    if len(named) <= len(plain.cases):
        return plain
    names = dict.fromkeys(case.name for case in named)
    suites = dict.fromkeys(case.suite for case in named)
    filters = ["--dt-case-sensitive", f"--dt-test-case={','.join(names)}"]
    let_through = [case for case in listing.runnable if case.name in names]
    if all(map(_LITERAL.fullmatch, suites)):
        filters.append(f"--dt-test-suite={','.join(suites)}")
        let_through = [case for case in let_through if case.suite in suites]
    return _range(listing, let_through, let_through.index(wanted[0]), wanted, tuple(filters))


def excluding(subcases: Sequence[str]) -> tuple[str, ...]:
    """The arguments that keep a process out of these subcases, at any depth."""
    if not subcases:
        return ()
    patterns = (re.sub(r'[*,\\"]', "?", name) for name in subcases)
    return ("--dt-case-sensitive", f"--dt-subcase-exclude={','.join(patterns)}")


def _range(
    listing: Listing,
    candidates: Sequence[Case],
    start: int,
    wanted: Sequence[Case],
    filters: tuple[str, ...] = (),
) -> Invocation:
    pairs = zip(candidates[start:], wanted, strict=False)
    together = takewhile(lambda pair: pair[0] == pair[1], pairs)
    return Invocation(tuple(case for case, _ in together), listing.cases, start + 1, filters)


def _nameable(wanted: Sequence[Case]) -> Sequence[Case]:
    size = 0
    for count, case in enumerate(wanted):
        size += len(case.name) + len(case.suite) + 2
        if size > MOST_FILTER_BYTES or not _LITERAL.fullmatch(case.name):
            return wanted[:count]
    return wanted
