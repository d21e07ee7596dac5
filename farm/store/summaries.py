"""Runs in brief, counted from an index so that no result is read."""

import json
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import cache
from itertools import islice

from msgspec.structs import astuple, replace

from farm.core.cells import Case, Cell, Kind
from farm.core.history import RunSummary, Tally
from farm.core.results import EXIT_UNSEEN, Flag, Outcome, Result
from farm.core.runs import Run
from farm.core.selection import Selection
from farm.store.columns import DAMAGE, load_flags, load_selection
from farm.store.database import Database
from farm.store.loading import load_cells, load_header
from farm.store.series import runs_before

TREND_LENGTH = 30
_ANY_CASE = Case(Kind.TEST, "", "", "", "")


def latest_ids(database: Database, limit: int, label: str | None) -> list[str]:
    rows = database.execute("SELECT id, label FROM runs ORDER BY run_key DESC")
    return [run_id for run_id, its_label in rows if label in (None, its_label)][:limit]


def trend_of(database: Database, run: Run) -> list[RunSummary]:
    earlier = list(islice(comparable_runs(database, run), TREND_LENGTH - 1))
    return list(summaries_of(database, [*reversed(earlier), run.id]))


def comparable_runs(database: Database, run: Run) -> Iterator[str]:
    """Its config's earlier runs of the same selection that share a cell with it, newest first.

    Only its own series counts, if that has any. So a label that does not recur, such as a commit's
    hash, narrows nothing.
    """
    rows = database.execute(
        """SELECT id, selection, label FROM runs AS earlier
        WHERE run_key IN (SELECT value FROM json_each(?3)) AND imported = ?2 AND EXISTS (
            SELECT 1 FROM run_cells AS theirs JOIN run_cells AS ours USING (cell_key)
            WHERE theirs.run_key = earlier.run_key
                AND ours.run_key = (SELECT run_key FROM runs WHERE id = ?1))
        ORDER BY run_key DESC""",
        run.id,
        run.imported,
        json.dumps(runs_before(database, run.id)[1]),
    )

    def normal(selection: Selection) -> list[set[str]]:
        return [set(map(str.lower, globs)) for globs in astuple(selection)]

    @cache
    def is_alike(selection: str) -> bool:
        with suppress(*DAMAGE):
            return normal(load_selection(selection)) == normal(run.selection)
        return False

    alike = {run_id: label for run_id, selection, label in rows if is_alike(selection)}
    in_series = run.label in alike.values()
    return (run_id for run_id, label in alike.items() if not in_series or label == run.label)


def summaries_of(database: Database, ids: Sequence[str]) -> Iterator[RunSummary]:
    for run_id in ids:
        try:
            yield _summary(database, run_id)
        except DAMAGE:
            database.note_damage(f"Run {run_id}")


def _sample(database: Database, run_id: str, cell: Cell, outcome: str, flags: str) -> Result:
    try:
        return Result(cell, _ANY_CASE, Outcome(outcome), flags=load_flags(flags))
    except DAMAGE:
        database.note_damage(f"A result on {cell} in run {run_id}")
        return Result(cell, _ANY_CASE, Outcome.NOT_RUN)


def _summary(database: Database, run_id: str) -> RunSummary:
    run_key, run = load_header(database, run_id)
    tallies, samples = {}, []
    for cell_key, record in load_cells(database, run_key, run_id):
        cell, unnamed = record.cell, record.unnamed
        sorts = [
            (_sample(database, run_id, cell, outcome, flags), count)
            for outcome, flags, count in database.execute(
                """SELECT outcome, flags, count(*) FROM results
                WHERE run_key = ? AND cell_key = ? GROUP BY outcome, flags""",
                run_key,
                cell_key,
            )
        ]
        counts: Counter[str] = Counter()
        for result, count in sorts:
            counts[_counted_as(result.outcome, Flag.EXPECTED in result.flags)] += count
        for outcome, count in (unnamed or {}).items():
            counts[_counted_as(outcome, expected=False)] += count
        if counts["not_run"] > 1:  # As in a loaded run, where unseen exits stand apart.
            [[exits]] = database.execute(
                """SELECT count(*) FROM results
                WHERE run_key = ? AND cell_key = ? AND outcome = 'not_run' AND cause = ?""",
                *(run_key, cell_key, EXIT_UNSEEN),
            )
            if exits < counts["not_run"]:
                counts["not_run"] -= exits
        tallies[cell] = Tally(**counts)
        results = [each for each, _ in sorts]
        samples.append(replace(record, results=results))
    return RunSummary(
        id=run.id,
        label=run.label,
        started=run.started,
        # One result of each sort gives the same status as all of them.
        exit_code=replace(run, cells=samples).exit_code,
        imported=run.imported,
        cells=tallies,
        finished=run.finished,
        selection=run.selection,
        unlisted=sum(not record.listed for record in samples),
        config=run.config,
        revision=run.revision,
    )


def _counted_as(outcome: Outcome, expected: bool) -> str:
    if outcome.is_failure:
        return "known" if expected else "failed"
    return outcome.value
