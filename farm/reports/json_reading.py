"""From a JSON report back to its run. What the report claims must follow from what it holds."""

import json
import re
from collections import Counter
from datetime import UTC, datetime
from typing import Annotated, Any, NoReturn

from msgspec import Meta, Struct, ValidationError, convert
from msgspec.structs import asdict, replace

from farm.analysis.causes import Causes
from farm.core.cells import Case, Cell, Kind, Variant
from farm.core.criteria import Cause, Criteria
from farm.core.gate import Gate
from farm.core.results import Attempt, Blame, Flag, Outcome, Problem, Result
from farm.core.runs import CellRecord, CellStatus, ExitStatus, Run
from farm.core.selection import Selection
from farm.reports.json import SCHEMA, checksum_of

_Time = Annotated[datetime, Meta(tz=True)]
_RUN_ID = re.compile(r"[0-9]{8}-[0-9]{6}(-[0-9]+)?")
_STOPS = (ExitStatus.INTERNAL_ERROR, ExitStatus.SIGINT, ExitStatus.SIGTERM)
_KEYS_WITH_A_CHECKSUM = {"checksum", "record"}


class UnfitReport(ValueError):
    """Its message goes on from the name of the file."""


class _InCell(Struct, kw_only=True):
    target: str
    tflite: str
    backend: str
    variant: dict[str, str] = {}

    @property
    def cell(self) -> Cell:
        return Cell(self.target, self.tflite, self.backend, _variant(self.variant))


class _Cell(_InCell):
    status: CellStatus
    counts: dict[Outcome, Annotated[int, Meta(ge=0)]]
    bundle: str | None
    observed: dict[str, str]
    partial: bool


class _Result(_InCell):
    kind: Kind
    id: str
    binary: str
    suite: str
    name: str
    outcome: Outcome
    seconds: float
    flags: tuple[Flag, ...]
    cause: str | None
    blame: Blame | None
    attempts: tuple[Attempt, ...]
    output: str
    details: dict[str, Any]

    @property
    def result(self) -> Result:
        case = Case(self.kind, self.id, self.binary, self.suite, self.name)
        verdict = (self.outcome, self.seconds, self.output, self.cause, self.blame, self.flags)
        return Result(self.cell, case, *verdict, self.details, self.attempts)


class _Cause(Struct):
    id: str | None
    blame: Blame | None
    explanation: str
    remedy: str


class _CellRecord(Struct):
    listed: bool
    loose_output: str = ""
    unseen_exits: tuple[Result, ...] = ()


class _Record(Struct):
    started: _Time
    finished: _Time | None
    stopped_with: ExitStatus | None
    criteria: Criteria
    cells: list[_CellRecord]
    config: str | None = None
    models: str | None = None
    gate: Gate | None = None


class _Report(Struct):
    run: str
    started: _Time
    finished: _Time | None
    exit_code: ExitStatus
    label: str | None
    imported: bool
    fail_on: tuple[Flag, ...]
    selection: Selection
    cells: list[_Cell]
    results: list[_Result]
    problems: list[dict[str, Any]]
    incidents: list[dict[str, Any]]
    causes: list[_Cause]
    revision: str | None = None
    gate: dict[str, Any] | None = None
    record: _Record | None = None


def read_report(text: bytes) -> Run:
    """Raises UnfitReport. The run's `config` is None unless the config had a `name`."""
    document = _document_in(text)
    try:
        report = convert(document, _Report)
        run = _run_of(report)
    except (ValidationError, OverflowError, UnicodeError) as error:
        raise UnfitReport(f"was edited, or is from a later farm: {error}.") from error
    if run.stopped_with is ExitStatus.OK or run.exit_code != report.exit_code:
        _refuse(f"it has exit_code {report.exit_code}, which its results do not bear out")
    if not (_RUN_ID.fullmatch(run.id) or (run.imported and run.id and run.id.isprintable())):
        _refuse(f"{run.id!r} is not the id of a run")
    return run


def _document_in(text: bytes) -> dict[str, Any]:
    try:
        document = json.loads(text)
    except json.JSONDecodeError as error:
        if not error.doc.lstrip().startswith("{"):
            raise UnfitReport(
                "is not a JSON report of farm's. For a test log, give --target and --tflite."
            ) from error
        raise UnfitReport(
            f"is cut short, or holds more than a report: its JSON breaks at line {error.lineno}, "
            f"column {error.colno}. Import the whole file that --json wrote."
        ) from error
    except (ValueError, RecursionError) as error:
        raise UnfitReport(
            "cannot be read as JSON. For a test log, give --target and --tflite."
        ) from error
    if not (isinstance(document, dict) and {"schema", "run", "exit_code"} <= document.keys()):
        raise UnfitReport("is JSON, but not the report of a run. `farm run --json` writes one.")
    if not isinstance(document["schema"], int):
        _refuse("its `schema` is not a whole number")
    if document["schema"] != SCHEMA:
        raise UnfitReport(
            f"has schema {document['schema']!r}, and this farm reads {SCHEMA}. Upgrade farm."
        )
    has_checksum = not _KEYS_WITH_A_CHECKSUM.isdisjoint(document)
    if has_checksum and document.get("checksum") != checksum_of(document):
        _refuse("its checksum does not match")
    return document


def _run_of(report: _Report) -> Run:
    record = report.record or _inferred_record(report)
    results: dict[Cell, list[Result]] = {each.cell: [] for each in report.cells}
    if not len(results) == len(report.cells) == len(record.cells):
        _refuse("a cell is missing, or is there twice")
    for result in (each.result for each in report.results):
        if result.cell not in results:
            _refuse(f"it has a result in {result.cell}, which is none of its cells")
        results[result.cell].append(result)
    run = Run(
        id=report.run,
        started=record.started.astimezone(UTC),
        finished=record.finished and record.finished.astimezone(UTC),
        selection=report.selection,
        cells=tuple(
            _cell_record(cell, more, results[cell.cell])
            for cell, more in zip(report.cells, record.cells, strict=True)
        ),
        problems=tuple(map(_problem, report.problems)),
        stopped_with=record.stopped_with,
        label=report.label,
        imported=report.imported,
        criteria=record.criteria,
        incidents=tuple(map(_problem, report.incidents)),
        models=record.models,
        config=record.config,
        revision=report.revision,
        gate=record.gate,
    )
    if not run.imported and any(each.partial for each in run.cells):
        _refuse("it has a partial cell, which only a run from logs can have")
    return run


def _inferred_record(report: _Report) -> _Record:
    """For a report of the first release, which has none."""
    if report.gate:
        _refuse("it has a gate, and lacks its `record`")
    known = Causes(())
    own = {
        each.id: Cause(**asdict(each))
        for each in report.causes
        if each.id and not known.get(each.id)
    }
    return _Record(
        started=report.started,
        finished=report.finished,
        stopped_with=report.exit_code if report.exit_code in _STOPS else None,
        criteria=Criteria(causes=tuple(own.values()), fail_on=report.fail_on),
        # An unfinished cell may have had cases that it never listed.
        cells=[_CellRecord(listed=not each.status.is_unfinished) for each in report.cells],
    )


def _cell_record(claimed: _Cell, more: _CellRecord, results: list[Result]) -> CellRecord:
    cell, counts = claimed.cell, +Counter(claimed.counts)
    record = CellRecord(cell, more.listed, tuple(results), claimed.bundle, claimed.observed)
    record = replace(
        record,
        unnamed=dict(counts - record.counts) if claimed.partial else None,
        loose_output=more.loose_output,
        unseen_exits=more.unseen_exits,
    )
    if len({each.case.id for each in results}) != len(results):
        _refuse(f"a case has two results in {cell}")
    if (record.counts, record.status) != (counts, claimed.status):
        _refuse(f"the counts or the status of {cell} are not those of its results")
    return record


def _problem(fields: dict[str, Any]) -> Problem:
    variant = _variant(convert(fields.get("variant", {}), dict[str, str]))
    return convert(fields | {"variant": variant}, Problem)


def _variant(values: dict[str, str]) -> Variant:
    return tuple(sorted(values.items()))


def _refuse(why: str) -> NoReturn:
    raise UnfitReport(f"has changed since farm wrote it: {why}. Import the file as it was written.")
