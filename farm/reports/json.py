"""The JSON report. Users' scripts read it, so keys may be added and never renamed."""

import hashlib
import json
import math
from collections.abc import Mapping
from pathlib import PurePath
from typing import Any

from msgspec import to_builtins
from msgspec.structs import asdict, replace

from farm.analysis.expectations import Stale, stale_expectations
from farm.analysis.gate import gate_of
from farm.analysis.latencies import Latencies, latencies_of
from farm.analysis.siblings import blame_in
from farm.analysis.usability import answer_for
from farm.core.cells import Cell
from farm.core.gate import Baseline, Gate, GateFinding, Topic
from farm.core.results import Blame, Outcome, Problem, Result, blame_for
from farm.core.runs import CellRecord, Run
from farm.reports.ci_commands import inert_json
from farm.reports.content.answers import fallback_count
from farm.reports.content.causes import CauseEntry, causes_of

SCHEMA = 1


def render(run: Run) -> str:
    gate = gate_of(run)
    document = {
        "schema": SCHEMA,
        "run": run.id,
        "started": run.started.isoformat(timespec="seconds"),
        "finished": run.finished.isoformat(timespec="seconds") if run.finished else None,
        "exit_code": run.exit_code,
        "label": run.label,
        "revision": run.revision,
        "imported": run.imported,
        "fail_on": run.criteria.fail_on,
        "gate": gate_json(gate, run.criteria.baseline) if gate else None,
        "selection": asdict(run.selection),
        "cells": [_cell(record, run) for record in run.cells],
        "results": [_result(result) for result in run.results],
        "problems": [_problem(each, blame_in(run, each)) for each in run.problems],
        "incidents": [_problem(each, blame_for(each.cause)) for each in run.incidents],
        "causes": [_cause(cause) for cause in causes_of(run)],
        "stale": [_stale(stale) for stale in stale_expectations(run)],
        "speed": [_speed(each, speed) for each in run.results if (speed := latencies_of(each))],
        "record": _finite(record_json(run)),
    }
    document["checksum"] = checksum_of(document)
    members = ",\n".join(f'  "{key}": {_member(value)}' for key, value in document.items())
    return f"{{\n{members}\n}}\n"


def cell_json(cell: Cell) -> dict[str, Any]:
    """The keys that say which cell a record is about."""
    return {**cell.names, "variant": dict(cell.variant)}


def gate_json(gate: Gate, baseline: Baseline | None) -> dict[str, Any]:
    keys = ("run", "label", "revision")
    return {
        "answer": gate.answer,
        "baseline": {key: getattr(baseline, key) for key in keys} if baseline else None,
        "doubts": gate.doubts,
        **{topic.value: [*map(_finding, gate.about(topic))] for topic in Topic},
        "old_failures": gate.old_failures,
        "fixed": gate.fixed,
        "uncompared_passes": gate.uncompared_passes,
    }


def _finding(finding: GateFinding) -> dict[str, Any]:
    return {
        **cell_json(finding.cell),
        **asdict(finding.case),
        "before": asdict(finding.before) if finding.before else None,
        "now": asdict(finding.now) if finding.now else None,
        "note": finding.note or None,
    }


def _member(value: object) -> str:
    # A record to a line suits grep and diff, and `indent` would bypass json's C encoder.
    if isinstance(value, list) and value:
        return "[\n" + ",\n".join(f"    {inert_json(record)}" for record in value) + "\n  ]"
    return inert_json(value)


def _cell(record: CellRecord, run: Run) -> dict[str, Any]:
    counts, answer = record.counts, answer_for(record, run)
    return cell_json(record.cell) | {
        "status": record.status,
        "counts": {outcome: counts[outcome] for outcome in Outcome if counts[outcome]},
        "bundle": record.bundle,
        "observed": dict(record.observed),
        "warnings": answer.warnings,
        "partial": record.partial,
        "usability": answer.usability,
        "fallback": fallback_count(record),
    }


def _problem(problem: Problem, blame: Blame | None) -> dict[str, Any]:
    return asdict(problem) | {"variant": dict(problem.variant), "blame": blame}


def _cause(cause: CauseEntry) -> dict[str, Any]:
    cells = dict.fromkeys(failure.result.cell for failure in cause.failures)
    return {
        "id": cause.id,
        "count": len(cause.failures),
        "known": cause.known,
        "blame": cause.blame,
        "explanation": cause.explanation,
        "remedy": cause.remedy,
        "evidence": cause.evidence,
        "site": cause.site or None,
        "backtrace": [*map(asdict, cause.stack)] or None,
        "likely": cause.likely,
        "follows": cause.follows,
        "cells": [*map(cell_json, cells)],
    }


def _stale(stale: Stale) -> dict[str, Any]:
    return {"place": stale.expectation.place, "reason": stale.expectation.reason, "why": stale.why}


def _speed(result: Result, speed: Latencies) -> object:
    figures = {"model": result.case.name, **asdict(speed), "speed_up": speed.speed_up}
    return _finite(cell_json(result.cell) | figures)


def _result(result: Result) -> dict[str, Any]:
    return cell_json(result.cell) | {
        "kind": result.case.kind,
        "id": result.case.id,
        "binary": result.case.binary,
        "suite": result.case.suite,
        "name": result.case.name,
        "outcome": result.outcome,
        "seconds": result.seconds,
        "flags": result.flags,
        "cause": result.cause,
        "blame": result.blame,
        "attempts": [asdict(attempt) for attempt in result.attempts],
        "output": result.output,
        "details": _finite(result.details),
    }


def _finite(value: object) -> object:
    """JSON has no NaN or infinity, and a strict reader refuses Python's spelling of them."""
    match value:
        case float() if not math.isfinite(value):
            return None
        case Mapping():
            return {key: _finite(item) for key, item in value.items()}
        case list() | tuple():
            return [_finite(item) for item in value]
    return value


def record_json(run: Run) -> dict[str, Any]:
    """For `farm import`: what the store knows of a run, and the other keys do not say."""
    path = run.criteria.config_file
    # A path from one state folder means nothing in another, as a file or as the config's name.
    criteria = to_builtins(replace(run.criteria, config_file=path and PurePath(path).name))
    if baseline := criteria["baseline"]:
        for cases in ("flaky", "unlucky"):
            baseline[cases] = sorted(baseline[cases], key=json.dumps)
    return {
        "started": run.started.isoformat(),
        "finished": run.finished.isoformat() if run.finished else None,
        "stopped_with": run.stopped_with,
        "config": None if run.config == path else run.config,
        "models": run.models,
        "criteria": criteria,
        "gate": to_builtins(run.gate),
        "cells": [
            {
                "listed": each.listed,
                "loose_output": each.loose_output,
                "unseen_exits": to_builtins(each.unseen_exits),
            }
            for each in run.cells
        ],
    }


def checksum_of(document: Mapping[str, Any]) -> str:
    """Of its values, whatever their layout: jq may reorder keys, and write 2.0 as 2."""
    values = {key: value for key, value in document.items() if key != "checksum"}
    plain = json.loads(json.dumps(values), parse_int=float)
    return hashlib.sha256(json.dumps(plain, sort_keys=True).encode()).hexdigest()
