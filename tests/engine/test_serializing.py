"""A request and every event survive JSON."""

import typing
from collections.abc import Mapping, Sequence
from datetime import UTC, datetime
from enum import Enum
from pathlib import Path
from types import UnionType

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from msgspec import Struct
from msgspec.structs import fields, replace

from farm.config import load_config
from farm.core.events import CaseFinished, Event
from farm.core.selection import Selection
from farm.engine import Request, execute, make_request
from farm.engine.serializing import event_from_json, request_from_json, to_json
from tests.project import target

# A file name that is not UTF-8 reaches Python with lone surrogates.
TEXT = st.text(max_size=5) | st.sampled_from(["caf\udce9", "\0"])
SCALARS = {
    str: TEXT,
    Path: TEXT.map(Path),
    int: st.integers(-(2**40), 2**40),
    float: st.floats(allow_nan=False),
    bool: st.booleans(),
    datetime: st.datetimes(timezones=st.just(UTC)),
    type(None): st.none(),
}
ANY = st.recursive(
    st.one_of(*(SCALARS[kind] for kind in (str, int, float, bool, type(None)))),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(TEXT, inner, max_size=2),
    max_leaves=3,
)


def values_of(kind):
    """From the annotations, so that a new field is tried without a change here."""
    origin, arguments = typing.get_origin(kind), typing.get_args(kind)
    if kind is typing.Any:
        return ANY
    if kind in SCALARS:
        return SCALARS[kind]
    if origin in (UnionType, typing.Union):
        return st.one_of(*map(values_of, arguments))
    if origin is Mapping:
        return st.dictionaries(*map(values_of, arguments), max_size=2)
    if origin is Sequence or (origin is tuple and arguments[-1] is ...):
        return st.lists(values_of(arguments[0]), max_size=2).map(
            origin if origin is tuple else list
        )
    if origin is frozenset:
        return st.frozensets(values_of(arguments[0]), max_size=2)
    if origin is tuple:
        return st.tuples(*map(values_of, arguments))
    if issubclass(kind, Enum):
        return st.sampled_from(kind)
    if issubclass(kind, Struct):
        return st.builds(kind, **{each.name: values_of(each.type) for each in fields(kind)})
    return st.builds(kind, *map(values_of, typing.get_type_hints(kind).values()))


@pytest.mark.parametrize("kind", typing.get_args(Event), ids=lambda kind: kind.__name__)
@settings(max_examples=20)
@given(data=st.data())
def test_every_event(kind, data):
    event = data.draw(values_of(kind))
    assert event_from_json(to_json(event)) == event


@settings(max_examples=40)
@given(values_of(Request))
def test_a_request(request):
    assert request_from_json(to_json(request)) == request


def test_a_run_from_json_needs_no_store_and_gives_events_that_survive_it(project):
    project.bundle("scripted")
    override = {"when": {"name": "two"}, "env": {"CRASH_AT": "two"}, "tolerance": "fp16"}
    project.configure({"desk": target()}, overrides=[override])
    request = make_request(
        load_config(project.folder / "farm.yaml"), Selection(cases=("one", "two"))
    )
    events = []
    execute(request_from_json(to_json(replace(request, state_dir=project.folder))), events.append)
    assert [event_from_json(to_json(event)) for event in events] == events
    results = [event.result for event in events if isinstance(event, CaseFinished)]
    assert [(each.case.name, each.outcome) for each in results] == [
        ("one", "passed"),
        ("two", "crashed"),
    ]
    assert not list(project.folder.rglob("*.sqlite"))
