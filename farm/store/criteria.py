"""A run's criteria, and its gate's answer, each as one JSON value."""

import json

from msgspec import convert, to_builtins

from farm.core.criteria import Criteria
from farm.core.gate import Gate
from farm.core.results import Blame, Flag

# A later farm may add flags, blames and keys without changing the format. They are passed over.
FLAGS = {flag.value: flag for flag in Flag}
BLAMES = {blame.value: blame for blame in Blame}


def dump_criteria(criteria: Criteria) -> str:
    return json.dumps(to_builtins(criteria), separators=(",", ":"))


def load_criteria(text: str) -> Criteria:
    stored = json.loads(text)
    for cause in stored.get("causes", ()):
        cause["blame"] = BLAMES.get(cause["blame"])
    stored["fail_on"] = [flag for flag in stored.get("fail_on", ()) if flag in FLAGS]
    return convert(stored, Criteria)


def dump_gate(gate: Gate) -> str:
    return json.dumps(to_builtins(gate), separators=(",", ":"))


def load_gate(text: str) -> Gate:
    return convert(json.loads(text), Gate)
