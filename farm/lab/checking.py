"""Holding an order to what a farm.yaml could have said. It is believed only after that.

No file is opened, so the server checks an order before it has any of its files.
"""

import json
import math
import os
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from functools import cache
from typing import Any

from msgspec import convert, to_builtins
from pydantic import TypeAdapter, ValidationError

from farm.bundles.received import described_bundle
from farm.bundles.rules import MAX_NAME_BYTES
from farm.config.axes import WrittenAxes, variants_of
from farm.config.criteria import CauseSection
from farm.config.delegates import Delegate
from farm.config.schema import OverrideSection
from farm.config.values import BundleMember, EnvName, Label, Name, Retries, Versions
from farm.core.cells import COMMON, Cell
from farm.core.errors import BundleFault, UsageError
from farm.lab.orders import Order, OrderedModel, OrderedTarget, Settings
from farm.lab.protocol import DIGEST

MAX_CELLS = 100_000

_REPLACEABLE = OverrideSection.model_fields.keys() - {"when", "env", "delegate_options"}


def order_from_json(text: str | bytes) -> Order:
    """Raises UsageError."""
    try:
        written = json.loads(text)
        order = convert(written, Order)
        for part in ("selection", "criteria", "settings"):
            _require_all_read(written[part], to_builtins(getattr(order, part)), part)
    except (ValueError, RecursionError) as error:
        raise UsageError(
            f"The order cannot be read: {str(error)[:200]}. Use the same farm on every host."
        ) from None
    check_order(order)
    return order


def check_order(order: Order) -> None:
    """Raises UsageError."""
    with _about("settings"):
        _check_settings(order.settings)
        _check_seconds(order.wait)
        _require(order.deadline is None or math.isfinite(order.deadline), "no proper deadline")
        _require(bool(order.config_name.strip()), "the config has no name")
        _is(Name, *filter(None, [order.run_id]))
        for cause in order.criteria.causes:
            _is(CauseSection, {"id": cause.id, "pattern": list(cause.patterns)})
    with _about("targets"):
        _require_distinct(target.name for target in order.targets)
        for target in order.targets:
            _check_target(target)
    with _about("cells"):
        _check_cells(order)
    with _about("bundles"):
        _check_bundles(order)
    with _about("models"):
        _require_distinct(order.model_names)
        for model in order.models:
            _check_model(model)
    with _about("files"):
        sizes = order.files
        is_sound = all(sizes[file.digest] == file.size for file in order.listed_files())
        _require(is_sound, "one file has two sizes")


def _require_all_read(written: object, read: Any, place: str) -> None:
    """To drop a field from a later farm would test or judge something else than was asked."""
    if isinstance(written, dict):
        for key, value in written.items():
            _require(key in read, f"unknown field `{key}` in `{place}`")
            _require_all_read(value, read[key], f"{place}.{key}")
    elif isinstance(written, list):
        for value, its_reading in zip(written, read, strict=False):
            _require_all_read(value, its_reading, place)


def _check_settings(settings: Settings) -> None:
    _is(Versions, list(settings.tflite))
    _require_distinct(axis for axis, _ in settings.axes)
    _is(WrittenAxes, {axis: list(values) for axis, values in settings.axes})
    _is(Delegate, settings.delegate)
    _is(Retries, settings.retries)
    _check_seconds(settings.timeout, settings.locate, settings.timing)
    _require(settings.backtraces >= 0, "`backtraces` is negative")
    for override in settings.overrides:
        values = override.values
        _require(set(override.changed) <= _REPLACEABLE, "an override has an unknown key")
        _is(Retries, values.retries)
        _is(EnvName, *dict(values.env))
        _check_seconds(values.timeout, values.locate, values.timing)


def _check_target(target: OrderedTarget) -> None:
    _is(Name, target.name, *filter(None, [target.worker]))
    _is(Versions, list(target.tflite))
    _is(Label, *target.backends)
    _require_distinct([*target.backends, COMMON])
    _is(BundleMember, *target.tests or ())
    _is(EnvName, *dict(target.env))


def _check_cells(order: Order) -> None:
    variants = math.prod(len(values) for _, values in order.settings.axes)
    count = variants * sum(len(each.tflite) * (len(each.backends) + 1) for each in order.targets)
    _require(max(count, len(order.cells)) <= MAX_CELLS, f"the limit is {MAX_CELLS:,}")
    cells = set(order.cells)
    _require(len(cells) == len(order.cells), "one is there twice")
    _require(bool(order.workers) if cells else bool(order.run_id), "none has a worker")
    busy = {cell.target for cell in cells}
    for target in order.targets:
        _require(bool(target.worker) or target.name not in busy, f"{target.name} has no worker")
    _is(Name, *busy)
    _is(Label, *{word for cell in cells for word in _words_of(cell)})
    _require(all(pick.cell in cells for pick in order.picks or ()), "a pick is in none of them")


def _words_of(cell: Cell) -> Sequence[str]:
    return [cell.tflite, cell.backend, *(word for pair in cell.variant for word in pair)]


def _check_bundles(order: Order) -> None:
    variants = set(variants_of(dict(order.settings.axes)))
    with_bundles = {each.name: each for each in order.targets if each.tests is not None}
    owed = {
        cell.common
        for cell in order.cells
        if (target := with_bundles.get(cell.target))
        and cell.tflite in target.tflite
        and cell.backend in (*target.backends, COMMON)
        and cell.variant in variants
    }
    given = [column for bundle in order.bundles for column in bundle.columns]
    is_one_each = len(given) == len(owed) and set(given) == owed
    _require(is_one_each, "there must be one for each target, version and variant")
    for bundle in order.bundles:
        described_bundle(bundle.entries, bundle.origin)


def _check_model(model: OrderedModel) -> None:
    _is(Name, model.name)
    _require(bool(model.files) or model.refusal is not None, f"{model.name} has no file")
    for file in model.all_files:
        is_a_name = file.name not in ("", ".", "..") and not {"/", "\0"} & set(file.name)
        fits = len(os.fsencode(file.name)) <= MAX_NAME_BYTES
        _require(is_a_name and fits, f"{file.name[:200]!r} is no name of a file")
        is_named = file.size >= 0 and bool(DIGEST.fullmatch(file.digest))
        _require(is_named, f"{file.name!r} has no proper SHA-256 and size")


def _check_seconds(*times: float) -> None:
    _require(all(0 <= each < math.inf for each in times), "a time is negative or not finite")


def _require_distinct(names: Iterable[str]) -> None:
    lowered = [name.lower() for name in names]
    _require(len(set(lowered)) == len(lowered), "a name is there twice")


def _require(condition: bool, otherwise: str) -> None:
    if not condition:
        raise ValueError(otherwise)


def _is(kind: Any, *values: object) -> None:
    """`kind` is the type of a key in farm.yaml."""
    for value in values:
        try:
            _adapter(kind).validate_python(value)
        except ValidationError as error:
            why = error.errors()[0]["msg"].removeprefix("Value error, ")
            raise ValueError(f"{repr(value)[:200]}: {why}") from None


@cache
def _adapter(kind: Any) -> TypeAdapter[Any]:
    return TypeAdapter(kind)


@contextmanager
def _about(part: str) -> Iterator[None]:
    try:
        yield
    except (ValueError, BundleFault) as error:
        why = str(error)[:1000].rstrip(".")
        raise UsageError(f"The order is refused for its {part}: {why}.") from None
