"""Making the names and output that come from devices safe to show."""

import re

COMMAND_IN_PROSE = re.compile(r"(?<!\bby )(?<!another )`farm ([a-z]+)( [^`\n]*)?`")
"""One that a message advises. In "made by `farm build`" a command is only named."""

_COLOUR = re.compile(r"\x1b\[[0-9;:]*m")
_UNSAFE = re.compile(
    r"[\x00-\x08\x0b-\x1f\x7f-\x9f"  # Controls other than tab and line feed.
    r"\u2028-\u202e\u2066-\u2069"  # Unicode's line breaks, and marks that reorder a line.
    r"\ud800-\udfff\ufffe\uffff]"  # What UTF-8 or XML cannot hold.
)


def printable(text: str, encoding: str = "utf-8") -> str:
    r"""Drop colour codes, and spell out as `\x1b` whatever could act on a terminal or break XML.

    So too what `encoding` lacks. Line feeds and tabs stay, and so do square brackets: give the
    result to rich as a `Text`, or with `markup=False`.
    """
    if text.isascii() and text.isprintable():  # Most is, and a report has a million such texts.
        return text
    text = _COLOUR.sub("", text).replace("\r\n", "\n")
    text = _UNSAFE.sub(lambda match: ascii(match[0])[1:-1], text)
    return text.encode(encoding, "backslashreplace").decode(encoding)


def one_line(text: str, encoding: str = "utf-8") -> str:
    """`printable` for a name, which must not be able to start a line of its own."""
    return printable(text.replace("\n", r"\n").replace("\t", r"\t"), encoding)


def shortened(text: str, limit: int) -> str:
    return text if len(text) <= limit else text[: limit - 3] + "..."
