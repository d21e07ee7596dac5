"""Which of the lines that came before a failure in a console log are that failure's own.

Passing cases print there too, and nothing marks where one case ends.
"""

import re
from collections.abc import Sequence

from msgspec.structs import replace

from farm.analysis.causes import Causes
from farm.analysis.evidence import sift
from farm.analysis.table import GENERAL
from farm.core.results import Result

_FAILED_STEP = re.compile(r"ERROR: (?:CHECK|REQUIRE)\w*\(.*(?:kTfLiteOk|nullptr)")


def with_lead_in(result: Result, lead_in: Sequence[str], causes: Causes) -> tuple[Result, int]:
    """The result with the last lines put before its output, and how many those are.

    The cause that the case itself shows stands, else that of the nearest line, and the lines
    end where an earlier one would change it.
    """
    if not result.outcome.is_failure:
        return result, 0
    settled = _own_cause(result, causes)
    kept, taken = result, 0
    for count in range(1, len(lead_in) + 1):
        longer = replace(result, output="\n".join([*lead_in[-count:], result.output]))
        found = causes.of(longer)
        if settled and (not found or found.cause.id != settled):
            break
        if settled and sift(lead_in[-count]).context:  # It may tell of a passing case's backend.
            break
        if found and found.evidence in "\n".join(lead_in[-count:]) and found.evidence:
            settled = found.cause.id
        kept, taken = longer, count
    return kept, taken


def _own_cause(failure: Result, causes: Causes) -> str | None:
    """A signal is no cause yet, and nor are wrong values after a step that failed."""
    found = causes.of(failure)
    if not found or not found.evidence:
        return None
    follows = found.cause in GENERAL and _FAILED_STEP.search(failure.output)
    return None if follows else found.cause.id
