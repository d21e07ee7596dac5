"""farm.yaml as a JSON Schema, for editors.

pydantic's own would describe the values once they are read. An editor sees them as written,
where one value stands for a list, and `2.10` is a number.
"""

from enum import Enum
from types import NoneType, UnionType
from typing import Annotated, Any, Union, get_args, get_origin

from farm.config.overrides import When
from farm.config.reading import Section
from farm.config.schema import FarmFile
from farm.config.tolerances import PRESETS, Tolerance, ToleranceSection

Schema = dict[str, Any]

_SCALAR = {"type": ["string", "number", "boolean"]}
_COMMANDS = ("recover", "command")


def json_schema() -> Schema:
    sections: dict[str, Schema] = {}
    _describe(FarmFile, sections)
    return {
        "$schema": "http://json-schema.org/draft-07/schema#",
        "title": "farm.yaml",
        **sections.pop(FarmFile.__name__),
        "patternProperties": {"^(x-.*|<<)$": {}},
        "if": {"required": ["axes"]},
        "else": _only_fixed_keys_of_when(),
        "definitions": sections,
    }


def _only_fixed_keys_of_when() -> Schema:
    when = {"propertyNames": {"enum": [*When.model_fields, "<<"]}}
    override = {"properties": {"when": when}}
    return {"properties": {"overrides": override | {"items": override}}}


def _describe(kind: Any, sections: dict[str, Schema]) -> Schema:
    origin, arguments = get_origin(kind), get_args(kind)
    if origin is Annotated or origin in (Union, UnionType):
        return _describe(next(each for each in arguments if each is not NoneType), sections)
    if origin is tuple:
        return _many(_describe(arguments[0], sections)) if ... in arguments else _SCALAR
    if origin is dict:
        return {
            "type": ["object", "null"],
            "additionalProperties": _describe(arguments[1], sections),
        }
    if kind is Tolerance:
        return {"anyOf": [_one_of([*PRESETS]), _describe(ToleranceSection, sections)]}
    if issubclass(kind, Section):
        sections[kind.__name__] = _section(kind, sections)
        return {"$ref": f"#/definitions/{kind.__name__}"}
    if issubclass(kind, Enum):
        return _one_of([each.value for each in kind])
    return {"type": "integer"} if kind is int else _SCALAR


def _section(section: type[Section], sections: dict[str, Schema]) -> Schema:
    fields = section.model_fields
    return {
        "type": "object",
        "properties": {
            key: _many(_SCALAR) if key in _COMMANDS else _describe(field.annotation, sections)
            for key, field in fields.items()
        },
        "patternProperties": {"^<<$": {}},
        # The further keys of `when` are the lab's axes, which a schema cannot know.
        "additionalProperties": _many(_SCALAR) if section is When else False,
        "required": [key for key, field in fields.items() if field.is_required()],
    }


def _many(item: Schema) -> Schema:
    return {"anyOf": [{"type": ["array", "null"], "items": item}, item]}


def _one_of(names: list[str]) -> Schema:
    """Offered, and not enforced: other spellings are understood too."""
    return {"type": "string", "examples": names}
