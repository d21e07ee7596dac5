"""A run's terms as one JSON value."""

import json
from typing import Any

from msgspec import to_builtins
from msgspec.structs import fields, replace

from farm.core.results import Blame, Flag, Outcome
from farm.core.terms import Cause, Expectation, Terms

# A later farm may add flags, blames and keys without changing the format. They are passed over.
FLAGS = {flag.value: flag for flag in Flag}
BLAMES = {blame.value: blame for blame in Blame}


def dump_terms(terms: Terms) -> str:
    return json.dumps(to_builtins(terms), separators=(",", ":"))


def load_terms(text: str) -> Terms:
    stored = json.loads(text)
    return Terms(
        causes=tuple(
            replace(Cause(**_fields(Cause, each)), blame=BLAMES.get(each["blame"]))
            for each in stored.get("causes", ())
        ),
        expectations=tuple(
            replace(
                Expectation(**_fields(Expectation, each)),
                outcomes=tuple(map(Outcome, each["outcomes"])),
            )
            for each in stored.get("expectations", ())
        ),
        fail_on=tuple(FLAGS[flag] for flag in stored.get("fail_on", ()) if flag in FLAGS),
    )


def _fields(kind: type[Cause | Expectation], stored: dict[str, Any]) -> dict[str, Any]:
    values = {field.name: stored[field.name] for field in fields(kind) if field.name in stored}
    return {key: tuple(value) if type(value) is list else value for key, value in values.items()}
