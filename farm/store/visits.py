"""One cell through all the runs. Each query is an index look-up, however many there are."""

import json
from collections.abc import Iterator, Sequence
from functools import cache, cached_property
from itertools import islice
from typing import Any

from farm.core.history import PastResult, Visit
from farm.core.results import Outcome
from farm.store.columns import (
    DAMAGE,
    load_bool,
    load_details,
    load_flags,
    load_seconds,
    load_selection,
    load_time,
    load_unnamed,
)
from farm.store.database import Database
from farm.store.loading import describe_record

_PAST_RESULTS = """SELECT run_key, outcome, seconds, flags, cause,
    CASE WHEN (SELECT kind FROM cases WHERE case_key = results.case_key) = 'model'
        THEN details ELSE '{}' END
    FROM results"""
_IN_VISIT = "SELECT 1 FROM results WHERE run_key = visit.run_key AND cell_key = visit.cell_key"
_VISITS = f"""SELECT run_key, id, started, selection, imported, bundle, unnamed, label,
        coalesce(revision,
            CASE WHEN json_valid(observed) THEN json_extract(observed, '$.source') END),
        CASE WHEN json_valid(observed)
            THEN listed = 1 AND json_extract(observed, '$.skipped') IS NULL END,
        EXISTS ({_IN_VISIT} AND outcome IN ('passed', 'failed', 'crashed', 'timeout')),
        EXISTS ({_IN_VISIT} AND outcome = 'not_run')
    FROM runs CROSS JOIN run_cells AS visit USING (run_key)
    WHERE cell_key = ? AND run_key IN (SELECT value FROM json_each(?))"""
_RUNS_READ_AT_ONCE = 32
_NEAR_VISITS = 5


class CellArchive:
    """What some runs found in one cell. Their keys, and all that it gives, are newest first.

    A visit is read only when it is asked for, since a diff seldom looks back far.
    """

    def __init__(self, database: Database, cell_key: int, run_keys: Sequence[int]) -> None:
        self._execute = database.execute
        self._note_damage = database.note_damage
        self._cell_key = cell_key
        self._run_keys = run_keys
        self._selections = cache(load_selection)
        self._visits: dict[int, Visit | None] = {}

    def visits(self) -> Iterator[tuple[int, Visit]]:
        """Each with its run's key."""
        for start in range(0, len(self._run_keys), _RUNS_READ_AT_ONCE):
            keys = self._run_keys[start : start + _RUNS_READ_AT_ONCE]
            self._read_visits(keys)
            yield from ((key, visit) for key in keys if (visit := self._visits[key]))

    def verdicts(
        self, case_key: int, limit: int = -1, *, skips: bool = True, imports: bool = True
    ) -> list[PastResult]:
        conditions = ["case_key = ? AND cell_key = ? AND outcome != 'not_run'"]
        if not skips:
            conditions.append("outcome != 'skipped'")
        if not imports:
            conditions.append("NOT (SELECT imported FROM runs WHERE run_key = results.run_key)")
        found: list[PastResult] = []
        for runs, values in self._near_and_far:
            query = f"{' AND '.join(conditions)} AND {runs} ORDER BY run_key DESC LIMIT ?"
            wanted = limit if limit < 0 else limit - len(found)
            found += self._first(wanted, query, case_key, self._cell_key, *values)
            if len(found) == limit:
                break
        return found

    def results(self, case_key: int, run_keys: Sequence[int]) -> list[PastResult]:
        """With those that did not run, which only a run's own index has."""
        rows = self._rows(
            """run_key IN (SELECT value FROM json_each(?)) AND cell_key = ? AND case_key = ?
            ORDER BY run_key DESC""",
            json.dumps(run_keys),
            self._cell_key,
            case_key,
        )
        return self._past_results(rows)

    def case_keys(self, run_keys: Sequence[int]) -> list[int]:
        """The cases that these runs planned."""
        rows = self._execute(
            """SELECT DISTINCT case_key FROM results
            WHERE run_key IN (SELECT value FROM json_each(?)) AND cell_key = ?""",
            json.dumps(run_keys),
            self._cell_key,
        )
        return [case_key for [case_key] in rows]

    @cached_property
    def _near_and_far(self) -> list[tuple[str, Sequence[object]]]:
        """Conditions for the runs, with their values.

        Most verdicts are in the latest few visits, which are looked up one by one, however many
        runs of other series lie between them. Beyond those, the case's own range is searched.
        """
        near = [key for key, _ in islice(self.visits(), _NEAR_VISITS)]
        if not near:
            return []
        stages: list[tuple[str, Sequence[object]]] = [
            (f"run_key IN ({', '.join('?' * len(near))})", near)
        ]
        if far := [key for key in self._run_keys if key < near[-1]]:
            runs = "run_key < ? AND run_key >= ? AND +run_key IN (SELECT value FROM json_each(?))"
            stages.append((runs, (near[-1], far[-1], json.dumps(far))))
        return stages

    def _first(self, limit: int, query: str, *values: object) -> list[PastResult]:
        asked = limit
        while True:
            rows = self._rows(query, *values, asked)
            found = self._past_results(rows)
            if len(found) == limit or len(rows) != asked:
                return found
            asked += limit - len(found)  # Older verdicts take the place of damaged ones.

    def _read_visits(self, run_keys: Sequence[int]) -> None:
        if not (unread := [key for key in run_keys if key not in self._visits]):
            return
        self._visits |= dict.fromkeys(unread)
        for row in self._execute(_VISITS, self._cell_key, json.dumps(unread)):
            key, run_id, started, selection, imported, bundle, unnamed, label, revision = row[:9]
            listed, some_ran, some_not_run = row[9:]
            try:
                self._visits[key] = Visit(
                    run=run_id,
                    started=load_time(started),
                    selection=self._selections(selection),
                    imported=load_bool(imported),
                    bundle=bundle,
                    listed=load_bool(listed),
                    unnamed=load_unnamed(unnamed),
                    some_ran=bool(some_ran),
                    some_not_run=bool(some_not_run),
                    label=label,
                    revision=revision,
                )
            except DAMAGE:
                self._note_damage(describe_record(run_id))

    def _rows(self, condition: str, *values: object) -> list[list[Any]]:
        return self._execute(f"{_PAST_RESULTS} WHERE {condition}", *values)

    def _past_results(self, rows: list[list[Any]]) -> list[PastResult]:
        self._read_visits([row[0] for row in rows])
        found = []
        for run_key, outcome, seconds, flags, cause, details in rows:
            if not (visit := self._visits[run_key]):
                self._note_damage("The run of an earlier result")
                continue
            try:
                verdict = Outcome(outcome), load_seconds(seconds), load_flags(flags)
                found.append(PastResult(visit, *verdict, cause, load_details(details)))
            except DAMAGE:
                self._note_damage(f"A result in run {visit.run}")
        return found
