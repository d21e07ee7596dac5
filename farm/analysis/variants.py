"""Naming many variants at once, and never one that was not meant."""

from collections import defaultdict
from collections.abc import Hashable, Iterable, Mapping
from typing import TypeVar

from msgspec.structs import replace

from farm.core.cells import Cell, Variant

Block = tuple[tuple[str, tuple[str, ...]], ...]
"""Each axis with some of its values. It stands for every combination of them."""

Axes = Mapping[str, tuple[str, ...]]
"""Each axis of a run, with all of its values."""

Fact = TypeVar("Fact", bound=Hashable)


def axes_of(cells: Iterable[Cell]) -> Axes:
    """In the config's order, which planned cells show: its first axis changes most slowly."""
    first_seen: defaultdict[str, dict[str, int]] = defaultdict(dict)
    for position, variant in enumerate(dict.fromkeys(cell.variant for cell in cells)):
        for axis, value in variant:
            first_seen[axis].setdefault(value, position)
    slowest_first = sorted(first_seen, key=lambda axis: -max(first_seen[axis].values()))
    return {axis: tuple(first_seen[axis]) for axis in slowest_first}


def blocks_of(variants: Iterable[Variant]) -> list[Block]:
    """A few blocks that stand for exactly these variants."""
    blocks: list[Block] = [
        tuple((axis, (value,)) for axis, value in variant) for variant in dict.fromkeys(variants)
    ]
    for axis in sorted({axis for block in blocks for axis, _ in block}):
        blocks = _joined_along(axis, blocks)
    return blocks


def alike(facts: Iterable[tuple[Variant, Fact]]) -> list[tuple[Block, Fact]]:
    """Each fact once for each block of the variants that it is true of."""
    variants: defaultdict[Fact, list[Variant]] = defaultdict(list)
    for variant, fact in facts:
        variants[fact].append(variant)
    return [(block, fact) for fact, its in variants.items() for block in blocks_of(its)]


def narrowing(block: Block, axes: Axes) -> Block:
    """Without the axes of which it has all of several values, since those need no naming."""
    return tuple(
        (axis, values)
        for axis, values in block
        if len(values) == 1 or set(values) != set(axes.get(axis, ()))
    )


def without(axis: str, cell: Cell) -> Cell:
    """It stands for all the cells that differ only along this axis."""
    return replace(cell, variant=tuple(each for each in cell.variant if each[0] != axis))


def _joined_along(axis: str, blocks: Iterable[Block]) -> list[Block]:
    """Blocks that differ only along this axis become one."""
    joined: defaultdict[Block, list[str]] = defaultdict(list)
    for block in blocks:
        rest = tuple((name, () if name == axis else values) for name, values in block)
        joined[rest] += dict(block).get(axis, ())
    return [
        tuple((name, tuple(along) if name == axis else values) for name, values in rest)
        for rest, along in joined.items()
    ]
