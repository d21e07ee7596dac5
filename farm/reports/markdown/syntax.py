"""Writing Markdown in which names and output stay text, on GitHub too."""

import re
from collections.abc import Iterable, Sequence

from farm.reports.ci_commands import inert, inert_inside
from farm.reports.content.grids import Entry
from farm.reports.text import one_line, shortened
from farm.reports.wording import Tone

_LONGEST_NAME = 300
_LONGEST_PROSE = 1000

# GitHub finds mentions, references, links, emoji and formulas after it has undone all escapes.
# Only code is safe from that.
_LIVE = re.compile(r"@|#\w|\$|://|www\.|GH-\d|:[\w+-]+:", re.IGNORECASE)
_MARKUP = re.compile(r"[\\`*\[\]<>~&#]|(?<![^\W_])_|_(?![^\W_])")
_BLOCK_START = re.compile(r"\A(?=[-+=]|::)|\A\d+(?=[.)](?: |\Z))")
_WORD = re.compile(r"[^ ]+")
_CODE_OR_WORD = re.compile(r"`([^`]+)`(?=[.,;:]?(?: |\Z))|[^ ]+")


def text(plain: str) -> str:
    return _inline(_WORD, plain)


def prose(plain: str) -> str:
    """For an explanation or a remedy, in which `backticks` mark code."""
    return _inline(_CODE_OR_WORD, " ".join(plain.split()))


def stressed(entry: Entry) -> str:
    return f"**{text(entry.text)}**" if entry.tone is Tone.BAD else text(entry.text)


def code(name: str) -> str:
    return _span(shortened(one_line(name), _LONGEST_NAME))


def fenced(lines: Sequence[str], language: str = "text") -> str:
    body = inert("\n".join(lines))
    fence = "`" * max(3, _longest_run(body) + 1)
    return f"{fence}{language}\n{body}\n{fence}"


def table_row(cells: Iterable[str]) -> str:
    return "| " + " | ".join(cell.replace("|", r"\|") for cell in cells) + " |"


def table_head(headings: Sequence[str]) -> str:
    return f"{table_row(map(text, headings))}\n|{'---|' * len(headings)}"


def folded(own_words: str, body: str) -> str:
    """A summary is HTML, so it holds no text of the user's."""
    return f"<details><summary>{own_words}</summary>\n\n{body}\n\n</details>"


def _inline(pieces: re.Pattern[str], plain: str) -> str:
    escaped = pieces.sub(_piece, shortened(one_line(plain).strip(), _LONGEST_PROSE))
    return _BLOCK_START.sub(r"\g<0>\\", escaped)


def _piece(match: re.Match[str]) -> str:
    if match.lastindex or _LIVE.search(match[0]):
        return _span(match[match.lastindex or 0])
    return _MARKUP.sub(r"\\\g<0>", match[0])


def _span(content: str) -> str:
    ticks = "`" * (_longest_run(content) + 1)
    padding = "" if content and content.strip("` ") == content else " "
    return f"{ticks}{padding}{inert_inside(content)}{padding}{ticks}"


def _longest_run(content: str) -> int:
    return max(map(len, re.findall("`+", content)), default=0)


def paragraphs(*blocks: str) -> str:
    """Empty ones are left out."""
    return "\n\n".join(filter(None, blocks))
