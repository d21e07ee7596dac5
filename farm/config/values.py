"""The types of keys. Every scalar arrives as text, and its key's type reads it."""

import re
import shlex
from collections.abc import Callable, Collection
from pathlib import Path, PurePosixPath
from typing import Annotated, TypeVar

from pydantic import AfterValidator, BeforeValidator, Field, ValidationInfo

from farm.config.durations import parse_budget, parse_duration
from farm.config.reading import Mistake, context_of, suggest
from farm.core.cells import Variant
from farm.core.platforms import Platform, parse_platform

T = TypeVar("T")

# `${NAME}` is left out: it is shell text, which farm passes on as it is.
_PLACEHOLDER = re.compile(r"(?<!\$)\{[A-Za-z_]\w*\}")


def from_text(parse: Callable[[str], object]) -> BeforeValidator:
    """Reads a key with a function that takes text and raises ValueError."""

    def read(value: object) -> object:
        if not isinstance(value, str):
            raise ValueError("expected one value, not a list or a mapping.")
        return parse(_filled(value))

    return BeforeValidator(read)


def placeholders(*allowed: str, axes: bool = False) -> AfterValidator:
    def check(text: str, info: ValidationInfo) -> str:
        refuse_unknown_placeholders(text, allowed, context_of(info).axes if axes else ())
        return text

    return AfterValidator(check)


def refuse_unknown_placeholders(text: str, own: Collection[str], axes: Collection[str]) -> None:
    allowed = [*own, *(f"{{{axis}}}" for axis in axes)]
    for found in _PLACEHOLDER.findall(text):
        if found not in allowed:
            remedy = suggest(found, allowed) if allowed else "This key takes none."
            raise ValueError(f"unknown placeholder {found}. {remedy}")


def placeholders_in(*texts: str | None) -> set[str]:
    """Their names, without the braces."""
    return {found[1:-1] for text in texts for found in _PLACEHOLDER.findall(text or "")}


def with_variant(text: str, variant: Variant) -> str:
    """With each axis's placeholder replaced by its value."""
    if not variant:
        return text
    values = dict(variant)
    return _PLACEHOLDER.sub(lambda found: values.get(found[0][1:-1], found[0]), text)


def expand_home(text: str) -> Path:
    try:
        return Path(text).expanduser()
    except RuntimeError:
        raise ValueError(f"no home folder is known for {text!r}. Write the full path.") from None


def _filled(text: str) -> str:
    if not text.strip():
        raise ValueError("has no value. Give it one, or remove it.")
    return text


def _some(items: tuple[T, ...]) -> tuple[T, ...]:
    if not items:
        raise ValueError("the list is empty. Give it at least one item.")
    return items


def _distinct(items: tuple[str, ...]) -> tuple[str, ...]:
    seen = set()
    for index, item in enumerate(items):
        if item.lower() in seen:
            raise Mistake(f"{item!r} is listed twice. Remove one.", index)
        seen.add(item.lower())
    return items


def _name(text: str) -> str:
    if not text.isprintable():
        raise ValueError("a name cannot hold control characters. Remove them.")
    return text


def label(text: str) -> str:
    if not re.fullmatch(r"\w[\w.+-]*", text):
        raise ValueError(
            f"{text!r} is not one word of letters, digits and `._+-`. Write several as [a, b]."
        )
    return text


def _platform(text: str) -> Platform:
    try:
        return parse_platform(text)
    except ValueError:
        raise ValueError(f"unknown platform {text!r}. {suggest(text, list(Platform))}") from None


def _env_name(text: str) -> str:
    if not (text.isascii() and text.isidentifier()):
        raise ValueError(
            "not a name that a shell can export. "
            "Write `NAME: value`, with letters, digits and `_`, and no digit first."
        )
    return text


def _home_expanded(text: str) -> str:
    return str(expand_home(text))


def beside_its_file(path: Path, info: ValidationInfo) -> Path:
    return context_of(info).file.absolute().parent / path


def _joined(arguments: list[object]) -> str:
    if not all(isinstance(argument, str) for argument in arguments):
        raise ValueError("expected a command, or a list of its arguments.")
    return shlex.join(map(str, arguments))


def _inside_bundle(text: str) -> str:
    path = PurePosixPath(text)
    if path.is_absolute() or ".." in path.parts or not path.name:
        raise ValueError(f"{text!r} is no file in the bundle. Write a name or a relative path.")
    return text


NOT_EMPTY = AfterValidator(_some)
DISTINCT = AfterValidator(_distinct)

Many = Annotated[tuple[T, ...], BeforeValidator(lambda v: v if isinstance(v, list) else [v])]
"""A list, for which one value may stand."""

# A key whose items are all commented out is left with blank text.
ManyOrBlank = Annotated[Many[T], BeforeValidator(lambda value: [] if value == "" else value)]
BLANK_IS_EMPTY = BeforeValidator(lambda value: {} if value == "" else value)

Text = Annotated[str, AfterValidator(_filled)]
Name = Annotated[Text, AfterValidator(_name)]
Label = Annotated[Text, AfterValidator(label)]
Versions = Annotated[Many[Label], NOT_EMPTY, DISTINCT]
Globs = Annotated[Many[Text], NOT_EMPTY]
Duration = Annotated[float, from_text(parse_duration)]
Budget = Annotated[float, from_text(parse_budget)]
Retries = Annotated[int, Field(ge=0, le=100)]
Days = Annotated[int, Field(ge=0, le=36_500)]
Slots = Annotated[int, Field(ge=1, le=256)]
PlatformName = Annotated[Platform, from_text(_platform)]

HostPath = Annotated[Path, from_text(expand_home), AfterValidator(beside_its_file)]
"""A path on this machine, made absolute from the file that holds it."""
PathPattern = Annotated[Text, AfterValidator(_home_expanded)]
"""Stays relative, because the name of its file's folder may hold `*` or braces."""
BundleMember = Annotated[Text, placeholders(), AfterValidator(_inside_bundle)]

ShellCommand = Annotated[
    str,
    BeforeValidator(lambda value: _joined(value) if isinstance(value, list) else value),
    AfterValidator(_filled),
]
"""Text for `sh`, or a list of arguments."""
CommandText = Annotated[str, placeholders("{bundle}")]
Runtime = Annotated[Name, placeholders("{bundle}", "{tflite}", axes=True)]
_EnvValue = Annotated[str, placeholders("{bundle}", axes=True)]
EnvName = Annotated[str, AfterValidator(_env_name)]
Env = Annotated[dict[EnvName, _EnvValue], BLANK_IS_EMPTY]
