"""Removing items from a YAML file that is one list, and leaving every other character as it is."""

import re
from collections.abc import Collection, Iterator
from itertools import accumulate, pairwise

import yaml
from msgspec import Struct
from yaml.reader import Reader

from farm.config.document import LOADER

_BOM = "\ufeff"
_BREAKS = "\r\n\x85\u2028\u2029"
_LINE = re.compile(f"[^{_BREAKS}]*(?:\r\n|[{_BREAKS}]|\\Z)")
_COMMENT = re.compile(f"#[^{_BREAKS}]*")
_OPENING = (
    yaml.BlockSequenceStartToken,
    yaml.BlockMappingStartToken,
    yaml.FlowSequenceStartToken,
    yaml.FlowMappingStartToken,
)
_CLOSING = (yaml.BlockEndToken, yaml.FlowSequenceEndToken, yaml.FlowMappingEndToken)


class _Item(Struct):
    spans: list[tuple[int, int]] = []
    """Where its tokens are. Only space and comments lie between them."""
    anchors: set[str] = set()
    aliases: set[str] = set()


class ListFile:
    """Give it the bytes of a file that has been read without an error."""

    def __init__(self, data: bytes) -> None:
        self._encoding = str(Reader(data).encoding)
        text = data.decode(self._encoding)
        self._bom = _BOM if text.startswith(_BOM) else ""
        self._text = text.removeprefix(_BOM)
        self._items = list(_items(self._text))

    def removable(self, positions: Collection[int]) -> set[int]:
        """Those of them that hold no anchor which a remaining item uses."""
        free: set[int] = set()
        used: set[str] = set()
        for position, item in reversed(list(enumerate(self._items))):
            if position in positions and not item.anchors & used:
                free.add(position)
            else:
                used = (used - item.anchors) | item.aliases
        return free

    def without(self, positions: Collection[int]) -> bytes:
        text = self._text
        for position in sorted(positions, reverse=True):
            text = _cut(text, self._items[position])
        return (self._bom + text).encode(self._encoding)


def _items(text: str) -> Iterator[_Item]:
    """Each with its `-`, or with the comma after it."""
    starts = [0, *accumulate(map(len, _LINE.findall(text)))]
    item, depth = _Item(), 0
    for token in yaml.scan(text, LOADER):
        start, end = (starts[at.line] + at.column for at in (token.start_mark, token.end_mark))
        depth -= isinstance(token, _CLOSING)
        begins = depth == 1 and isinstance(token, yaml.BlockEntryToken)
        if item.spans and (begins or depth == 0):
            yield item
            item = _Item()
        if depth and end > start:
            if isinstance(token, yaml.ScalarToken) and token.style in ("|", ">"):
                # It takes in a comment on its first line, and the empty lines after its last.
                header = _LINE.findall(text[start:end])[0]
                item.spans.append((start, start + 1))
                start, end = start + len(header), start + len(text[start:end].rstrip())
            item.spans.append((start, end))
        if isinstance(token, yaml.AnchorToken):
            item.anchors.add(token.value)
        elif isinstance(token, yaml.AliasToken):
            item.aliases.add(token.value)
        elif depth == 1 and isinstance(token, yaml.FlowEntryToken):
            yield item
            item = _Item()
        depth += isinstance(token, _OPENING)


def _cut(text: str, item: _Item) -> str:
    """Its comments stay where it stood, each on a line of its own."""
    before, after = text[: item.spans[0][0]], text[item.spans[-1][1] :]
    above = before.rstrip(" \t")
    indent = before[len(above) :]
    newline = next(iter(re.findall("\r\n|\r|\n", text)), "\n")
    gaps = (text[end:start] for (_, end), (start, _) in pairwise(item.spans))
    comments = [comment for gap in gaps for comment in _COMMENT.findall(gap)]
    rest, following = _first_line(after)
    starts_its_line = not above or above[-1] in _BREAKS
    if rest.strip() or not starts_its_line:
        return before + "".join(each + newline + indent for each in comments) + after.lstrip(" \t")
    if comments:
        return above + "".join(indent + each + newline for each in comments) + following
    # One empty line is left between its neighbours, and none at the file's start or end.
    previous = "".join(_LINE.findall(above)[-2:])
    if not previous.strip():
        line, later = _first_line(following)
        if not following:
            return above.removesuffix(previous)
        following = following if line.strip() else later
    return above + following


def _first_line(text: str) -> tuple[str, str]:
    line = next(_LINE.finditer(text))[0]
    return line, text[len(line) :]
