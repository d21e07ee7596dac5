"""The state folder, and finding a run in it."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from datetime import UTC, datetime
from pathlib import Path
from typing import Self

from farm.core.cells import Cell
from farm.core.errors import UsageError
from farm.core.history import Past, RunSummary
from farm.core.runs import Run
from farm.core.selection import Selection
from farm.core.terms import NO_TERMS, Terms
from farm.store.database import Database
from farm.store.errors import StoreError, explained
from farm.store.imports import Extend, write_import
from farm.store.loading import load_run
from farm.store.pasts import past_of, past_of_cases
from farm.store.recorder import Clock, Recorder
from farm.store.summaries import latest_summaries, trend_of

FILE_NAME = "runs.sqlite"
_IDS_SHOWN = 5


class Store:
    """The runs under one state folder. Nothing is created there until a run begins."""

    def __init__(self, state_dir: Path, clock: Clock = lambda: datetime.now(UTC)) -> None:
        self._file = state_dir / FILE_NAME
        self._clock = clock
        self._database: Database | None = None
        self._recorders: list[Recorder] = []

    def __enter__(self) -> Self:
        return self

    def __exit__(self, error_type: type[BaseException] | None, *_: object) -> None:
        try:
            while self._recorders:
                self._recorders.pop().flush()
        except StoreError:
            # A failure to save must not hide an error that is already on its way out.
            if error_type is None:
                raise
        finally:
            if self._database is not None:
                self._database.close()
                self._database = None

    def begin(
        self,
        selection: Selection,
        cells: Sequence[Cell],
        terms: Terms = NO_TERMS,
        label: str | None = None,
    ) -> Recorder:
        """Start a run of these cells. Other processes can load it from now on."""
        with explained(self._file):
            _prepare_folder(self._file.parent)
        recorder = Recorder(self._open(), selection, cells, self._clock, terms, label)
        self._recorders.append(recorder)
        return recorder

    def add_import(self, name: str | None, label: str | None, terms: Terms, extend: Extend) -> str:
        """Make or extend the imported run whose id is `name`, and give its id."""
        with explained(self._file):
            _prepare_folder(self._file.parent)
        database = self._open()
        with database.transaction("write"):
            return write_import(database, name, label, terms, self._clock(), extend)

    def load(self, name: str | None = None) -> Run:
        """The run with this id, else the last with this label, else the one whose id starts so.

        By default it is the last one begun.
        """
        with self._reading("A run") as database:
            rows = database.execute("SELECT id, label FROM runs ORDER BY run_key DESC")
        chosen = self._choose(name, {row[0]: row[1] for row in rows})
        with self._reading(f"Run {chosen}") as database:
            return load_run(database, chosen)

    def runs(self, limit: int, label: str | None = None) -> Sequence[RunSummary]:
        """The last ones begun, newest first."""
        with self._reading("A run") as database:
            return latest_summaries(database, limit, label)

    def trend(self, run: Run) -> Sequence[RunSummary]:
        """Up to 30 runs that can be compared with this one and end with it, oldest first."""
        with self._reading(f"A run before {run.id}") as database:
            return trend_of(database, run)

    def past_of(self, run: Run) -> Mapping[Cell, Past]:
        """The last verdicts before this run, on its cases and on those that it has lost."""
        with self._reading(f"A run before {run.id}") as database:
            return past_of(database, run)

    def past_of_cases(self, globs: Sequence[str], where: Selection) -> Mapping[Cell, Past]:
        """Every verdict on the cases whose name or suite matches, in the selected cells."""
        with self._reading("A run") as database:
            return past_of_cases(database, globs, where)

    @contextmanager
    def _reading(self, what: str) -> Iterator[Database]:
        with explained(self._file):
            if not self._file.exists():
                raise self._no_runs()
        database = self._open()
        with database.transaction("read"):
            try:
                yield database
            except ValueError as error:
                # SQLite checks the shape of its pages, but not the values on them.
                raise StoreError(
                    f"{what} in {self._file} is damaged: {error}. "
                    "Restore the file from a backup, or name another run."
                ) from error

    def _open(self) -> Database:
        if self._database is None:
            self._database = Database(self._file)
        return self._database

    def _choose(self, wanted: str | None, labels: Mapping[str, str | None]) -> str:
        newest_first = list(labels)
        if not newest_first:
            raise self._no_runs()
        if wanted is None:
            return newest_first[0]
        if not wanted:
            raise UsageError("The name of the run is empty. Give an id or a label.")
        if wanted in newest_first:
            return wanted
        if labelled := [run_id for run_id, label in labels.items() if label == wanted]:
            return labelled[0]
        matching = [run_id for run_id in newest_first if run_id.startswith(wanted)]
        if not matching:
            raise UsageError(
                f"No run in {self._file.parent} starts with {wanted!r} or has that label. "
                f"It holds {_some_of(newest_first)}."
            )
        if len(matching) > 1:
            raise UsageError(
                f"{len(matching)} runs start with {wanted!r}: {_some_of(matching)}. "
                "Give more of the id."
            )
        return matching[0]

    def _no_runs(self) -> UsageError:
        return UsageError(
            f"No runs are stored in {self._file.parent}. "
            "Make one with `farm run`, or name another state folder with --state."
        )


def _prepare_folder(folder: Path) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    gitignore = folder / ".gitignore"
    if not gitignore.exists():
        # `--state .` must not hide the user's own files from git.
        shared = any(not entry.name.startswith(FILE_NAME) for entry in folder.iterdir())
        gitignore.write_text(f"/.gitignore\n/{FILE_NAME}*\n" if shared else "*\n")


def _some_of(ids: Sequence[str]) -> str:
    rest = len(ids) - _IDS_SHOWN
    return ", ".join(ids[:_IDS_SHOWN]) + (f" and {rest} more" if rest > 0 else "")
