"""Keeping text from acting as a command in the log of a CI job.

GitHub obeys `::name::` at the start of a line, after any space, and `##[name]` anywhere. Azure has
`##vso[` and TeamCity `##teamcity[`. One character of each is written as an escape, in the way of
the format, so that a parser gets the exact text back.
"""

import json
import re

INSIDE_A_LINE = re.compile(r"#(?=#[A-Za-z]*+\[)")
_STARTING_A_LINE = re.compile(r"(?m)^([^\S\n]*+):(?=:)")
_CODE_IN_A_PAGE = re.compile(r"(?s)(<script\b.*?</script>|<style\b.*?</style>)")


def inert(text: str) -> str:
    r"""For whole lines that people read, with `\x23` and `\x3a`."""
    return _STARTING_A_LINE.sub(r"\1\\x3a", inert_inside(text))


def inert_inside(text: str) -> str:
    """For a part of a line."""
    return INSIDE_A_LINE.sub(r"\\x23", text)


def inert_json(value: object, indent: int | None = None) -> str:
    return _in_strings(json.dumps(value, indent=indent))


def inert_xml(document: str) -> str:
    return _STARTING_A_LINE.sub(r"\1&#58;", INSIDE_A_LINE.sub("&#35;", document))


def inert_html(page: str) -> str:
    parts = _CODE_IN_A_PAGE.split(page)
    parts[::2] = map(inert_xml, parts[::2])
    parts[1::2] = map(_in_strings, parts[1::2])
    return "".join(parts)


def _in_strings(code: str) -> str:
    return INSIDE_A_LINE.sub(r"\\u0023", code)
