"""The keys of model.yaml."""

import re
from collections.abc import Callable, Collection
from pathlib import Path
from typing import Annotated, Any, Self, TypeVar

from pydantic import AfterValidator, BeforeValidator, Field, model_validator

from farm.config.delegates import DelegateOptions
from farm.config.reading import Section, suggest
from farm.config.tolerances import WrittenTolerance
from farm.config.values import BLANK_IS_EMPTY, HostPath, Many, Text, from_text
from farm.models.bundle.tensor_files import FILE_TYPES, FORMATS

T = TypeVar("T")


def _one_of(choices: Collection[str]) -> Callable[[str], str]:
    def read(text: str) -> str:
        if text.lower() not in choices:
            raise ValueError(f"{text!r} is unknown. {suggest(text, choices)}")
        return text.lower()

    return read


def _share(text: str) -> float:
    if found := re.fullmatch(r"([0-9]*\.?[0-9]+) *(%?)", text):
        share = float(found[1]) / (100 if found[2] else 1)
        if share <= 1:
            return share
    raise ValueError(f"{text!r} is no share. Write one such as 80% or 0.8.")


def _low_and_high(numbers: tuple[float, ...]) -> tuple[float, ...]:
    if len(numbers) != 2 or numbers[0] > numbers[1]:
        raise ValueError("expected two numbers, the lower first, such as [0, 1].")
    return numbers


def _by_position(value: object) -> object:
    entries = [value] if isinstance(value, str) else value
    return {str(i): each for i, each in enumerate(entries)} if isinstance(entries, list) else value


_Shape = Annotated[Many[Annotated[int, Field(ge=0, le=2**31 - 1)]], Field(max_length=32)]
_Range = Annotated[
    Many[Annotated[float, Field(allow_inf_nan=False)]], AfterValidator(_low_and_high)
]


class TensorSection(Section):
    file: HostPath | None = None
    format: Annotated[str | None, from_text(_one_of(FORMATS))] = None
    type: Annotated[str | None, from_text(_one_of(FILE_TYPES))] = None
    shape: _Shape | None = None

    @model_validator(mode="after")
    def _describes_a_file(self) -> Self:
        if (self.format or self.type) and not self.file:
            raise ValueError("`format` and `type` describe a file. Add `file`, or remove them.")
        return self


class InputSection(TensorSection):
    range: _Range | None = None
    later: Annotated[Many[HostPath], Field(max_length=1000)] = ()

    @model_validator(mode="after")
    def _has_one_source(self) -> Self:
        if self.file and self.range:
            raise ValueError("`range` is for seeded values. Remove it, or remove `file`.")
        if self.later and not self.file:
            raise ValueError("`later` follows the first invocation's `file`. Add that.")
        return self


class OutputSection(TensorSection):
    tolerance: WrittenTolerance | None = None

    @model_validator(mode="after")
    def _shapes_a_file(self) -> Self:
        if self.shape is not None and not self.file:
            raise ValueError("an output's `shape` describes a file. Add `file`, or remove it.")
        return self


_Entry = Annotated[T, BeforeValidator(lambda v: {"file": v} if isinstance(v, str) else v)]
_Entries = Annotated[dict[str, _Entry[T]], BeforeValidator(_by_position), BLANK_IS_EMPTY]


class Manifest(Section):
    model: HostPath | None = None
    signature: Text | None = None
    seed: Annotated[int, Field(ge=0, le=2**32 - 1)] = 0
    inputs: _Entries[InputSection] = Field(default_factory=dict)
    outputs: _Entries[OutputSection] = Field(default_factory=dict)
    delegate_options: DelegateOptions = Field(default_factory=dict)
    tolerance: WrittenTolerance | None = None
    min_delegated: Annotated[float, from_text(_share)] = 0.0

    def with_files(self, replace: Callable[[Path], Path]) -> Self:
        """`replace` gets every path, under whatever key, and always in the same order."""

        def visit(value: Any) -> Any:
            match value:
                case Path():
                    return replace(value)
                case Section():
                    return value.model_copy(update={key: visit(each) for key, each in value})
                case dict():
                    return {key: visit(each) for key, each in value.items()}
                case tuple():
                    return tuple(map(visit, value))
            return value

        changed: Self = visit(self)
        return changed
