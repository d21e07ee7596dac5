"""Further dimensions of the matrix: their names, their values and their placeholders."""

import re
from collections.abc import Collection, Mapping, Sequence
from itertools import product
from math import prod
from typing import Annotated

from pydantic import AfterValidator

from farm.config.document import Place
from farm.config.reading import Mistake, validate
from farm.config.values import BLANK_IS_EMPTY, DISTINCT, NOT_EMPTY, Many, Text, label
from farm.core.cells import Variant
from farm.core.errors import UsageError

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


def axis_value(text: str) -> str:
    return _short(label(text))


def axis_name(text: str) -> str:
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
        Annotated[str, AfterValidator(axis_name)],
        Annotated[Many[Annotated[Text, AfterValidator(axis_value)]], NOT_EMPTY, DISTINCT],
    ],
    BLANK_IS_EMPTY,
    AfterValidator(_sound_matrix),
]


def read_axes(top: Place) -> Axes:
    """They are read before the other keys, since they decide what those may say."""
    if not (isinstance(top.node.value, dict) and "axes" in top.node.value):
        return {}
    return validate(top / "axes", WrittenAxes)


def axis_named(typed: str, axes: Collection[str]) -> str:
    """As the config spells it. Raises UsageError."""
    for axis in axes:
        if axis.lower() == typed.lower():
            return axis
    raise UsageError(f"There is no axis {typed!r}. There are: {', '.join(axes) or 'none'}.")


def one_value_each(typed: Sequence[str], axes: Collection[str]) -> dict[str, str]:
    """By axis, from a list of `NAME=VALUE`. Raises UsageError."""
    values: dict[str, str] = {}
    for each in typed:
        name, _, value = each.partition("=")
        if values.setdefault(axis_named(name, axes), value) != value:
            raise UsageError(f"--axis gives {name} several values. Give it one.")
    return values


def logged_variant(typed: Sequence[str], axes: Axes) -> Variant:
    """A log's, spelled as the lab does. Where the lab has no axes, any may be named."""
    given = one_value_each(typed, axes or [each.partition("=")[0] for each in typed])
    missing = [f"--axis {axis}=VALUE" for axis in axes if axis not in given]
    if given and missing:
        raise UsageError(f"Say which variant the logs are of, with {' '.join(missing)}.")
    variant = []
    for axis, value in sorted(given.items()):
        spellings = {each.lower(): each for each in axes.get(axis, ())}
        try:
            variant.append((axis_name(axis), axis_value(spellings.get(value.lower(), value))))
        except ValueError as error:
            raise UsageError(f"--axis {axis}: {error}") from None
    return tuple(variant)


def variants_of(axes: Axes) -> list[Variant]:
    """Without axes there is one, which is empty."""
    return [tuple(sorted(zip(axes, values, strict=True))) for values in product(*axes.values())]
