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
    """Each axis of these cells with its values, which keep the order of the cells."""
    values: defaultdict[str, dict[str, None]] = defaultdict(dict)
    for variant in dict.fromkeys(cell.variant for cell in cells):
        for axis, value in variant:
            values[axis][value] = None
    return {axis: tuple(its) for axis, its in values.items()}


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
