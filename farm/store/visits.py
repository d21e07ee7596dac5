"""One cell through all the runs. Each query is an index look-up, however many there are."""

import json
from collections.abc import Sequence
from datetime import datetime
from functools import cache

from farm.core.history import Sighting, Visit
from farm.core.results import Outcome
from farm.store.database import Database
from farm.store.loading import load_flags, load_selection, load_unnamed

_SIGHTINGS = "SELECT run_key, outcome, seconds, flags, cause FROM results"
_IN_VISIT = "SELECT 1 FROM results WHERE run_key = visit.run_key AND cell_key = visit.cell_key"


class CellArchive:
    """What the runs before `end` found in one cell. Everything comes newest first."""

    def __init__(self, database: Database, cell_key: int, end: int) -> None:
        self._execute = database.execute
        self._cell_key = cell_key
        self._end = end
        rows = self._execute(
            f"""SELECT run_key, id, started, selection, imported, bundle, unnamed,
                listed AND json_extract(observed, '$.skipped') IS NULL,
                EXISTS ({_IN_VISIT} AND outcome IN ('passed', 'failed', 'crashed', 'timeout')),
                EXISTS ({_IN_VISIT} AND outcome = 'not_run')
            FROM runs CROSS JOIN run_cells AS visit USING (run_key)
            WHERE cell_key = ? AND run_key < ? ORDER BY run_key DESC""",
            cell_key,
            end,
        )
        selections = cache(load_selection)
        self.visits = {
            key: Visit(
                run=id_,
                started=datetime.fromisoformat(start),
                selection=selections(selection),
                imported=bool(imported),
                bundle=bundle,
                listed=bool(listed),
                unnamed=load_unnamed(unnamed),
                some_ran=bool(ran),
                some_not_run=bool(not_run),
            )
            for key, id_, start, selection, imported, bundle, unnamed, listed, ran, not_run in rows
        }

    def verdicts(
        self, case_key: int, limit: int = -1, *, skips: bool = True, imports: bool = True
    ) -> list[Sighting]:
        conditions = [
            "case_key = ? AND cell_key = ? AND run_key < ? AND outcome != 'not_run'",
            *["outcome != 'skipped'"] * (not skips),
            *["NOT (SELECT imported FROM runs WHERE run_key = results.run_key)"] * (not imports),
        ]
        return self._sightings(
            f"{' AND '.join(conditions)} ORDER BY run_key DESC LIMIT ?",
            case_key,
            self._cell_key,
            self._end,
            limit,
        )

    def results(self, case_key: int, run_keys: Sequence[int]) -> list[Sighting]:
        """With those that did not run, which only a run's own index has."""
        return self._sightings(
            """run_key IN (SELECT value FROM json_each(?)) AND cell_key = ? AND case_key = ?
            ORDER BY run_key DESC""",
            json.dumps(run_keys),
            self._cell_key,
            case_key,
        )

    def case_keys(self, run_keys: Sequence[int]) -> list[int]:
        """The cases that these runs planned."""
        rows = self._execute(
            """SELECT DISTINCT case_key FROM results
            WHERE run_key IN (SELECT value FROM json_each(?)) AND cell_key = ?""",
            json.dumps(run_keys),
            self._cell_key,
        )
        return [case_key for [case_key] in rows]

    def _sightings(self, condition: str, *values: object) -> list[Sighting]:
        return [
            Sighting(self.visits[run_key], Outcome(outcome), seconds, load_flags(flags), cause)
            for run_key, outcome, seconds, flags, cause in self._execute(
                f"{_SIGHTINGS} WHERE {condition}", *values
            )
        ]
