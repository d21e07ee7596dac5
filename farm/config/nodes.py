"""PyYAML's events to a tree of text that knows its lines.

PyYAML's own composer lets a repeated key win silently and puts no bound on nesting or aliases.
"""

from collections.abc import Iterator
from pathlib import Path

import yaml
from msgspec import Struct
from msgspec.structs import replace

from farm.core.errors import ConfigError

MAX_DEPTH = 32
MAX_VALUES = 100_000
# Long text counts as several values, so that aliases cannot multiply it either.
_CHARACTERS_PER_VALUE = 64

_MERGE = "<<"
_HARMLESS_TAGS = {
    None,
    *(f"tag:yaml.org,2002:{name}" for name in ("str", "int", "float", "bool", "seq", "map")),
}


class Node(Struct, frozen=True):
    value: "str | list[Node] | dict[str, Node]"
    line: int
    """Of a value in a mapping, the line of its key."""

    def plain(self) -> object:
        if isinstance(self.value, dict):
            return {key: node.plain() for key, node in self.value.items()}
        if isinstance(self.value, list):
            return [node.plain() for node in self.value]
        return self.value


class Composer:
    """Counts as it goes, so a file that is past a limit is refused before it is all read."""

    def __init__(self, events: Iterator[yaml.Event], file: Path) -> None:
        self._events = events
        self._file = file
        self._anchors: dict[str, Node] = {}
        self._values = 0

    def documents(self) -> Iterator[Node]:
        for event in self._events:
            if isinstance(event, yaml.NodeEvent):
                yield self._node(event, depth=0)

    def _node(self, event: yaml.NodeEvent, depth: int) -> Node:
        line = event.start_mark.line + 1 if event.start_mark else 1
        if isinstance(event, yaml.AliasEvent):
            return self._alias(event.anchor, line, depth)
        if getattr(event, "tag", None) not in _HARMLESS_TAGS:
            raise self._error("farm reads no tags. Quote a value that starts with `!`.", line)

        if isinstance(event, yaml.ScalarEvent):
            if "\0" in event.value:
                raise self._error("a NUL character cannot be passed on. Remove it.", line)
            self._count(line, depth, event.value)
            node = Node(event.value, line)
        else:
            self._count(line, depth)
            children = list(self._children(depth + 1))
            is_mapping = isinstance(event, yaml.MappingStartEvent)
            node = Node(self._mapping(children) if is_mapping else children, line)

        if event.anchor:
            self._anchors[event.anchor] = node
        return node

    def _children(self, depth: int) -> Iterator[Node]:
        while isinstance(event := next(self._events), yaml.NodeEvent):
            yield self._node(event, depth)

    def _mapping(self, keys_and_values: list[Node]) -> dict[str, Node]:
        entries: dict[str, Node] = {}
        for key, value in zip(keys_and_values[::2], keys_and_values[1::2], strict=True):
            if not isinstance(key.value, str):
                raise self._error("a key must be text. Quote text that holds {braces}.", key.line)
            if first := entries.get(key.value):
                raise self._error(
                    f"the key {key.value!r} is repeated from line {first.line}. "
                    "Join the two, or remove one.",
                    key.line,
                )
            entries[key.value] = replace(value, line=key.line)
        if merge := entries.pop(_MERGE, None):
            return self._inherited(merge) | entries
        return entries

    def _inherited(self, merge: Node) -> dict[str, Node]:
        entries: dict[str, Node] = {}
        for source in merge.value if isinstance(merge.value, list) else [merge]:
            if not isinstance(source.value, dict):
                raise self._error("`<<` merges mappings. Write `<<: *anchor`.", merge.line)
            for key, node in source.value.items():
                entries.setdefault(key, node)
        return entries

    def _alias(self, anchor: str | None, line: int, depth: int) -> Node:
        if anchor not in self._anchors:
            raise self._error(
                "this alias names no anchor that is complete earlier in this file. "
                "Define the anchor first, or quote a glob that starts with `*`.",
                line,
            )
        self._count_again(self._anchors[anchor], line, depth)
        return replace(self._anchors[anchor], line=line)

    def _count_again(self, node: Node, line: int, depth: int) -> None:
        self._count(line, depth, node.value if isinstance(node.value, str) else "")
        if isinstance(node.value, list):
            for item in node.value:
                self._count_again(item, line, depth + 1)
        elif isinstance(node.value, dict):
            for key, value in node.value.items():
                self._count(line, depth + 1, key)
                self._count_again(value, line, depth + 1)

    def _count(self, line: int, depth: int, text: str = "") -> None:
        self._values += 1 + len(text) // _CHARACTERS_PER_VALUE
        if depth > MAX_DEPTH:
            raise self._error(f"nested more than {MAX_DEPTH} levels deep. Flatten it.", line)
        if self._values > MAX_VALUES:
            raise self._error(
                f"more than {MAX_VALUES:,} values, with aliases written out. "
                "Split the file, or use fewer aliases.",
                line,
            )

    def _error(self, message: str, line: int) -> ConfigError:
        return ConfigError(message, self._file, line)
