"""One cell through all the runs. Each query is an index look-up, however many there are."""

import json
from collections.abc import Sequence
from functools import cache
from typing import Any

from farm.core.history import Sighting, Visit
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
from farm.store.loading import record_of

_SIGHTINGS = """SELECT run_key, outcome, seconds, flags, cause,
    CASE WHEN (SELECT kind FROM cases WHERE case_key = results.case_key) = 'model'
        THEN details ELSE '{}' END
    FROM results"""
_IN_VISIT = "SELECT 1 FROM results WHERE run_key = visit.run_key AND cell_key = visit.cell_key"


class CellArchive:
    """What the runs before `end` found in one cell. Everything comes newest first."""

    def __init__(self, database: Database, cell_key: int, end: int) -> None:
        self._execute = database.execute
        self._note_damage = database.note_damage
        self._cell_key = cell_key
        self._end = end
        rows = self._execute(
            f"""SELECT run_key, id, started, selection, imported, bundle, unnamed,
                CASE WHEN json_valid(observed)
                    THEN listed = 1 AND json_extract(observed, '$.skipped') IS NULL END,
                EXISTS ({_IN_VISIT} AND outcome IN ('passed', 'failed', 'crashed', 'timeout')),
                EXISTS ({_IN_VISIT} AND outcome = 'not_run')
            FROM runs CROSS JOIN run_cells AS visit USING (run_key)
            WHERE cell_key = ? AND run_key < ? ORDER BY run_key DESC""",
            cell_key,
            end,
        )
        selections = cache(load_selection)
        self.visits: dict[int, Visit] = {}
        for key, id_, start, selection, imported, bundle, unnamed, listed, ran, not_run in rows:
            try:
                self.visits[key] = Visit(
                    run=id_,
                    started=load_time(start),
                    selection=selections(selection),
                    imported=load_bool(imported),
                    bundle=bundle,
                    listed=load_bool(listed),
                    unnamed=load_unnamed(unnamed),
                    some_ran=bool(ran),
                    some_not_run=bool(not_run),
                )
            except DAMAGE:
                self._note_damage(record_of(id_))

    def verdicts(
        self, case_key: int, limit: int = -1, *, skips: bool = True, imports: bool = True
    ) -> list[Sighting]:
        conditions = [
            "case_key = ? AND cell_key = ? AND run_key < ? AND outcome != 'not_run'",
            *["outcome != 'skipped'"] * (not skips),
            *["NOT (SELECT imported FROM runs WHERE run_key = results.run_key)"] * (not imports),
        ]
        query = f"{' AND '.join(conditions)} ORDER BY run_key DESC LIMIT ?"
        asked = limit
        while True:
            rows = self._rows(query, case_key, self._cell_key, self._end, asked)
            found = self._sightings(rows)
            if len(found) == limit or len(rows) != asked:
                return found
            asked += limit - len(found)  # Older verdicts take the place of damaged ones.

    def results(self, case_key: int, run_keys: Sequence[int]) -> list[Sighting]:
        """With those that did not run, which only a run's own index has."""
        rows = self._rows(
            """run_key IN (SELECT value FROM json_each(?)) AND cell_key = ? AND case_key = ?
            ORDER BY run_key DESC""",
            json.dumps(run_keys),
            self._cell_key,
            case_key,
        )
        return self._sightings(rows)

    def case_keys(self, run_keys: Sequence[int]) -> list[int]:
        """The cases that these runs planned."""
        rows = self._execute(
            """SELECT DISTINCT case_key FROM results
            WHERE run_key IN (SELECT value FROM json_each(?)) AND cell_key = ?""",
            json.dumps(run_keys),
            self._cell_key,
        )
        return [case_key for [case_key] in rows]

    def _rows(self, condition: str, *values: object) -> list[list[Any]]:
        return self._execute(f"{_SIGHTINGS} WHERE {condition}", *values)

    def _sightings(self, rows: list[list[Any]]) -> list[Sighting]:
        found = []
        for run_key, outcome, seconds, flags, cause, details in rows:
            if not (visit := self.visits.get(run_key)):
                self._note_damage("The run of an earlier result")
                continue
            try:
                verdict = Outcome(outcome), load_seconds(seconds), load_flags(flags)
                found.append(Sighting(visit, *verdict, cause, load_details(details)))
            except DAMAGE:
                self._note_damage(f"A result in run {visit.run}")
        return found
