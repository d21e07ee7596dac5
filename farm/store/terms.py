"""A run's terms as one JSON value."""

import json

from msgspec import convert, to_builtins

from farm.core.results import Blame, Flag
from farm.core.terms import Terms

# A later farm may add flags, blames and keys without changing the format. They are passed over.
FLAGS = {flag.value: flag for flag in Flag}
BLAMES = {blame.value: blame for blame in Blame}


def dump_terms(terms: Terms) -> str:
    return json.dumps(to_builtins(terms), separators=(",", ":"))


def load_terms(text: str) -> Terms:
    stored = json.loads(text)
    for cause in stored.get("causes", ()):
        cause["blame"] = BLAMES.get(cause["blame"])
    stored["fail_on"] = [flag for flag in stored.get("fail_on", ()) if flag in FLAGS]
    return convert(stored, Terms)
