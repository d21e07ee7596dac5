"""Further dimensions of the matrix: their names, their values and their placeholders."""

import re
from collections.abc import Mapping, Sequence
from itertools import product
from math import prod
from typing import Annotated

from pydantic import AfterValidator

from farm.config.document import Place
from farm.config.reading import Mistake, validate
from farm.config.values import BLANK_IS_EMPTY, DISTINCT, NOT_EMPTY, Label, Many
from farm.core.cells import Variant

MAX_VARIANTS = 256
_LONGEST_WORD = 64

# farm's own placeholders, the keys of `when`, and the words that reports put beside an axis.
_RESERVED = (
    *("platform", "tflite", "bundle"),
    *("target", "backend", "kind", "suite", "name"),
    *("version", "device", "variant"),
)

Axes = Mapping[str, Sequence[str]]
"""Each axis with its values, both in the order written."""


def _short(text: str) -> str:
    if len(text.encode()) > _LONGEST_WORD:
        raise ValueError(f"too long for a part of a path. Use at most {_LONGEST_WORD} bytes.")
    return text


def _axis_name(text: str) -> str:
    if not re.fullmatch(r"[A-Za-z][A-Za-z0-9_]*", text):
        raise ValueError("an axis is named with letters, digits and `_`, and a letter first.")
    if text.lower() in _RESERVED:
        raise ValueError(
            f"farm has its own use for `{text.lower()}`. "
            f"Give the axis a name other than: {', '.join(_RESERVED)}."
        )
    return _short(text)


def _sound_matrix(axes: Axes) -> Axes:
    spellings: dict[str, str] = {}
    for name in axes:
        if (first := spellings.setdefault(name.lower(), name)) != name:
            raise Mistake(f"`{name}` and `{first}` differ only by letter case. Rename one.", name)
    if (count := prod(map(len, axes.values()))) > MAX_VARIANTS:
        raise ValueError(
            f"these make {count:,} variants, and the limit is {MAX_VARIANTS}. "
            "Remove values, or split the lab into several configs."
        )
    return axes


WrittenAxes = Annotated[
    dict[
        Annotated[str, AfterValidator(_axis_name)],
        Annotated[Many[Annotated[Label, AfterValidator(_short)]], NOT_EMPTY, DISTINCT],
    ],
    BLANK_IS_EMPTY,
    AfterValidator(_sound_matrix),
]


def read_axes(top: Place) -> Axes:
    """They are read before the other keys, since they decide what those may say."""
    if not (isinstance(top.node.value, dict) and "axes" in top.node.value):
        return {}
    return validate(top / "axes", WrittenAxes)


def variants_of(axes: Axes) -> list[Variant]:
    """Without axes there is one, which is empty."""
    return [tuple(sorted(zip(axes, values, strict=True))) for values in product(*axes.values())]
