"""The state folder, and finding a run in it."""

from collections.abc import Sequence
from datetime import UTC, datetime
from pathlib import Path
from typing import Self

from farm.core.cells import Cell
from farm.core.errors import UsageError
from farm.core.runs import Run
from farm.core.selection import Selection
from farm.core.terms import NO_TERMS, Terms
from farm.store.database import Database
from farm.store.errors import StoreError, explained
from farm.store.loading import load_run
from farm.store.recorder import Clock, Recorder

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

    def load(self, run_id: str | None = None) -> Run:
        """The run that has this id or alone starts with it, or by default the last one begun."""
        with explained(self._file):
            if not self._file.exists():
                raise self._no_runs()
        database = self._open()
        with database.transaction("read"):
            ids = [id_ for [id_] in database.execute("SELECT id FROM runs ORDER BY run_key DESC")]
            chosen = self._choose(run_id, ids)
            try:
                return load_run(database, chosen)
            except ValueError as error:
                # SQLite checks the shape of its pages, but not the values on them.
                raise StoreError(
                    f"Run {chosen} in {self._file} is damaged: {error}. "
                    "Restore the file from a backup, or name another run."
                ) from error

    def _open(self) -> Database:
        if self._database is None:
            self._database = Database(self._file)
        return self._database

    def _choose(self, wanted: str | None, newest_first: Sequence[str]) -> str:
        if not newest_first:
            raise self._no_runs()
        if wanted is None:
            return newest_first[0]
        if wanted in newest_first:
            return wanted
        matching = [run_id for run_id in newest_first if run_id.startswith(wanted)]
        if not matching:
            raise UsageError(
                f"No run in {self._file.parent} starts with {wanted!r}. "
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
