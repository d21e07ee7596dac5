"""A log's lines as the program printed them, without what terminals and CI systems add."""

import codecs
import io
import re
from collections.abc import Iterable, Iterator
from functools import partial

from farm.core.output import KEPT_BYTES

_UTF_16_MARKS = (codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)
_DECORATION = re.compile(
    r"(?:\x1b|\^\[|␛)\[[0-9;:?]*+[A-Za-z]"  # Colours, also as `cat -v` and browsers show them.
    r"|\x1b\][^\x07\x1b]*+(?:\x07|\x1b\\)|\x1b\(B|\ufeff"
)
# Markdown's bold. It opens where a word could, so `char**` is none.
_BOLD = re.compile(r"(?<![\w*>])\*\*(?=[^\s*,>)])(?P<text>.*?)(?:(?P<end>\*\*)(?!\*)|$)")
# Each starts its line, so whatever stands before it was put there later.
_LANDMARK = re.compile(
    r"\[doctest\] (?:run with|test cases:)|TEST CASE: |<doctest binary=|</doctest>|\[={10}\] "
)
_WIDEST_MARGIN = 200
_MOST_MARGINS = 20


def clean_lines(log: bytes) -> Iterator[str]:
    margin = _margin_of(_lines(log))
    for line in _lines(log):
        yield margin.sub("", line, count=1) if margin else line


def _lines(log: bytes) -> Iterator[str]:
    encoding = "utf-16" if log.startswith(_UTF_16_MARKS) else "utf-8"
    # `adb shell` and `ssh -t` on Windows end a line with two carriage returns.
    text = io.TextIOWrapper(io.BytesIO(log.replace(b"\r\r\n", b"\n")), encoding, "replace")
    in_bold = False
    for line in iter(partial(text.readline, KEPT_BYTES), ""):
        line = _DECORATION.sub("", line).replace("\xa0", " ").rstrip()
        if "**" in line:
            line, in_bold = _without_bold(line, in_bold)
        in_bold &= bool(line)  # It ends with its paragraph.
        yield line


def _without_bold(line: str, in_bold: bool) -> tuple[str, bool]:
    """Also whether the next line starts in bold."""
    if in_bold:
        line = line.replace("**", "", 1)
    ends = [found["end"] for found in _BOLD.finditer(line)]
    return _BOLD.sub(r"\g<text>", line).rstrip(), None in ends


def _margin_of(lines: Iterable[str]) -> re.Pattern[str] | None:
    """Timestamps, job names, quote marks or indentation, learnt from doctest's own lines."""
    shapes: set[str] = set()
    for line in lines:
        found = _LANDMARK.search(line, 0, _WIDEST_MARGIN)
        if found and found.start():
            shapes.add(_shape(line[: found.start()]))
            if len(shapes) == _MOST_MARGINS:
                break
    longest_first = sorted(shapes, key=lambda shape: (-len(shape), shape))
    return re.compile(f"^(?:{'|'.join(longest_first)})") if shapes else None


def _shape(margin: str) -> str:
    """It fits other numbers, and an empty line that has lost the margin's last spaces."""
    words = margin.rstrip()
    shape = r" *+\d++".join(map(re.escape, re.split(r" *\d+", words)))
    return f"{shape}(?:{re.escape(margin[len(words) :])}|$)"
