"""Finding the reporter's tags in a stream that also holds whatever the cases print.

That is not XML, and a tag may follow a line that has no end, so this scans bytes.
"""

import re
from collections.abc import Iterator, Mapping

from msgspec import Struct

_NAMES = (
    b"TestSuite",
    b"TestCase",
    b"OverallResultsAsserts",
    b"OverallResultsTestCases",
    b"Exception",
    b"SubCase",
)
_SUBCASE_END = b"</SubCase>"
_OPENINGS = tuple(b"<" + name + b" " for name in _NAMES)
# Only the suite of the cases that have none lacks attributes.
_TAG = re.compile(
    rb'<(%b|/SubCase)((?: \w+="[^"<]*")+|(?<=TestSuite)|(?<=/SubCase))(/?)>' % b"|".join(_NAMES)
)
_ATTRIBUTE = re.compile(r'(\w+)="([^"]*)"')
_ENTITIES = (("&lt;", "<"), ("&gt;", ">"), ("&quot;", '"'), ("&amp;", "&"))
_LONGEST_TAG = 64_000


class Tag(Struct, frozen=True):
    name: str
    attributes: Mapping[str, str]
    empty: bool
    """Whether it closes itself."""
    raw: bytes

    def number(self, attribute: str) -> float:
        try:
            number = float(self.attributes.get(attribute, 0))
        except ValueError:
            return 0
        return number if 0 <= number < 1e18 else 0

    def says(self, attribute: str) -> bool:
        return self.attributes.get(attribute) == "true"


class Scanner:
    """Splits a stream into tags and other bytes, in the same way wherever it was cut."""

    def __init__(self) -> None:
        self.held = b""
        """What may be the start of a tag."""

    def feed(self, data: bytes) -> Iterator[Tag | bytes]:
        data, self.held = self.held + data, b""
        done = 0
        last = data.rfind(b"<")
        if last >= 0:  # Far quicker than the pattern, for a case that prints a great deal.
            for match in _TAG.finditer(data):
                yield data[done : match.start()]
                attributes = read_attributes(match[2].decode(errors="replace"))
                yield Tag(match[1].decode(), attributes, bool(match[3]), match[0])
                done = match.end()
        if last >= done and _may_start_a_tag(data[last:]):
            data, self.held = data[:last], data[last:]
        yield data[done:]


def read_attributes(text: str) -> dict[str, str]:
    pairs = _ATTRIBUTE.findall(text)
    return {name: unescape(value) for name, value in pairs} if "&" in text else dict(pairs)


def unescape(text: str) -> str:
    for entity, character in _ENTITIES:
        text = text.replace(entity, character)
    return text


def _may_start_a_tag(data: bytes) -> bool:
    if data.startswith(_OPENINGS):
        return len(data) < _LONGEST_TAG
    return any(opening.startswith(data) for opening in (*_OPENINGS, _SUBCASE_END))
