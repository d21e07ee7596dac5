"""Trying a delegate before any model, so that a fault which is no model's is found once."""

from collections.abc import Iterable

import numpy as np

from farm.analysis.causes import Causes
from farm.analysis.table import AT_START
from farm.core.cells import Case, Cell, Kind
from farm.core.errors import Fault
from farm.core.results import Outcome, Result
from farm.models.builder import Operator, Tensor, build_model
from farm.models.execution import Executor, Stage, Trial


def start_fault(cell: Cell, delegate: str, executors: Iterable[Executor]) -> Fault | None:
    """Why the delegate starts in none of these ways, if the bundle or the device is to blame."""
    fault = None
    for executor in executors:
        if not (fault := _try(cell, delegate, executor)):
            return None
    return fault


def _try(cell: Cell, delegate: str, executor: Executor) -> Fault | None:
    model = build_model([Operator("RELU", [Tensor((1,))], Tensor((1,)))])
    [run] = executor.delegated([Trial(model, [np.zeros(1, np.float32)])])
    if not (failure := run.failure):
        return None
    ending = failure.ending.verdict("") if failure.ending else None
    output = f"{failure.reason}\n{run.printed}"
    if failure.stage is Stage.CREATE and not ending:
        # In TFLite's own words, since libedgetpu says nothing when it finds no device.
        output += f"\nFailed to load delegate from {delegate}"
    result = Result(
        cell,
        Case.named(Kind.MODEL, delegate),
        ending.outcome if ending else Outcome.FAILED,
        output=output,
        details={"stage": failure.stage.value, "reason": failure.reason}
        | dict(ending.details if ending else {}),
    )
    found = Causes().of(result)
    if not found or all(found.cause.id != each.id for each in AT_START):
        return None
    return Fault(
        found.cause.id,
        f"{delegate} cannot start: {found.evidence.rstrip('.')}. "
        f"{found.cause.explanation} {found.cause.remedy}",
    )
