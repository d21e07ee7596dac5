"""Checking a YAML file against a pydantic type, with errors in the user's terms."""

import re
from collections.abc import Collection, Mapping, Sequence
from difflib import get_close_matches
from functools import reduce
from operator import truediv
from pathlib import Path
from typing import TypeVar

from msgspec import Struct
from pydantic import (
    BaseModel,
    ConfigDict,
    TypeAdapter,
    ValidationError,
    ValidationInfo,
    model_validator,
)
from pydantic_core import ErrorDetails

from farm.config.document import Place, Step, open_document
from farm.core.errors import ConfigError

T = TypeVar("T")

NO_PASSWORDS = (
    "farm takes no passwords: it logs in with keys or the SSH agent. "
    "Remove this, then set `identity_file` or run ssh-add."
)

_MAPPING = "expected a mapping. Write `key: value` pairs, indented or in {braces}."
_WHOLE_NUMBER = "expected a whole number, such as 2."
_NUMBER = "expected a number, such as 0.001 or 1e-3."
_WORDING = {
    "dict_type": _MAPPING,
    "model_type": _MAPPING,
    "int_type": _WHOLE_NUMBER,
    "int_parsing": _WHOLE_NUMBER,
    "float_type": _NUMBER,
    "float_parsing": _NUMBER,
    "finite_number": _NUMBER,
    "bool_type": "expected true or false.",
    "bool_parsing": "expected true or false.",
    "list_type": "expected a list. Start each item with `- `.",
    "tuple_type": "expected a list. Start each item with `- `.",
    "string_type": "expected one value. Quote text that starts with { or [, or holds `: `.",
    "greater_than_equal": "too small. Write {ge} or more.",
    "less_than_equal": "too large. Write {le} or less.",
}


class Mistake(ValueError):
    """Raised by a validator to point at the line of one key or item of the value it checks."""

    def __init__(self, message: str, line_of: Step) -> None:
        super().__init__(message)
        self.line_of = line_of


class Context(Struct, frozen=True):
    """What a validator knows beyond the value that it checks."""

    file: Path
    axes: Mapping[str, Sequence[str]]


def context_of(info: ValidationInfo) -> Context:
    return info.context or Context(Path(), {})


class Section(BaseModel):
    """A mapping with fixed keys. Each field is a key, and any other key is an error."""

    model_config = ConfigDict(frozen=True, extra="forbid", defer_build=True)

    @classmethod
    def known_keys(cls, context: Context) -> list[str]:
        return [field.alias or name for name, field in cls.model_fields.items()]

    @model_validator(mode="before")
    @classmethod
    def _refuse_unknown_keys(cls, data: object, info: ValidationInfo) -> object:
        known = cls.known_keys(context_of(info))
        for key in data if isinstance(data, dict) else ():
            if key not in known:
                raise Mistake(_explain_unknown_key(key, known), key)
        return data


def read_yaml(path: Path, shape: type[T]) -> T:
    """Read a file as `shape`: a Section, or a type built from some, such as `list[Entry]`."""
    return validate(open_document(path), shape)


def validate(place: Place, shape: type[T], axes: Mapping[str, Sequence[str]] | None = None) -> T:
    context = Context(place.file, axes or {})
    try:
        return TypeAdapter(shape).validate_python(place.node.plain(), context=context)
    except ValidationError as error:
        raise _locate(error.errors()[0], place) from None


def suggest(word: str, choices: Collection[str]) -> str:
    """A sentence that offers the nearest choice, or all of them where none is near."""
    spellings = {choice.lower(): choice for choice in choices}
    if nearest := get_close_matches(word.lower(), spellings, n=1):
        return f"Did you mean `{spellings[nearest[0]]}`?"
    return f"Use one of: {', '.join(choices)}."


def _explain_unknown_key(key: str, known: Collection[str]) -> str:
    if re.match(r"(ssh.?)?pass(word|wd|phrase)?\b", key, re.IGNORECASE):
        return NO_PASSWORDS
    word, colon, _ = key.partition(":")
    if colon and word in known:
        return f"put a space after `{word}:`."
    return f"unknown key {word + colon!r}. {suggest(word, known)}"


def missing_key(holder: Place, key: str) -> ConfigError:
    return (holder / key).error(f"the key `{key}` is missing. Add it.")


def _locate(error: ErrorDetails, top: Place) -> ConfigError:
    steps, context = error["loc"], error.get("ctx", {})
    place = reduce(truediv, steps, top)
    if error["type"] == "missing":
        return missing_key(reduce(truediv, steps[:-1], top), str(steps[-1]))
    if error["type"] == "value_error":
        cause = context["error"]
        return place.error(str(cause), cause.line_of if isinstance(cause, Mistake) else None)
    wording = _WORDING.get(error["type"], f"{error['msg']}.")
    for name, value in context.items():
        wording = wording.replace(f"{{{name}}}", str(value))
    return place.error(wording)
