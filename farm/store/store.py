"""The store's interface. Each method is one transaction, and the SQL is in the other modules."""

import logging
import os
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import Literal, Self

from msgspec.structs import replace

from farm.core.availability import Loss
from farm.core.cells import Case, Cell
from farm.core.criteria import NO_CRITERIA, Criteria
from farm.core.errors import UsageError
from farm.core.gate import Gate
from farm.core.history import Past, PastResult, RunSummary
from farm.core.runs import Run
from farm.core.selection import Selection
from farm.store.claims import Claim, is_claimed, live_runs
from farm.store.columns import DAMAGE
from farm.store.database import Database
from farm.store.errors import StoreError, explained
from farm.store.folder import FILE_NAME, config_file_of, prepare_folder
from farm.store.hints import last_durations, last_placements
from farm.store.histories import cases_matching, past_of_cases, troubled_cases
from farm.store.loading import describe_record, load_header, load_run
from farm.store.log_import import Extend, write_logs
from farm.store.losses import losses_since
from farm.store.names import find_run
from farm.store.orders import Orders
from farm.store.pasts import past_of, past_of_models
from farm.store.pruning import old_runs, remove_runs, without_baselines
from farm.store.recorder import Clock, Recorder
from farm.store.report_import import ImportedReport, write_report
from farm.store.series import RunEntry, all_runs, configs_of, has_run
from farm.store.summaries import latest_ids, summaries_of, trend_of
from farm.store.writing import begin_run, reopen_run, unused_run_id, write_gate


class Store:
    """The runs under one state folder. Nothing is created there until a run begins.

    `config` is the name of the config at hand, if there is one. New runs join its history, and
    labels and histories are its own. `config_file` stands in for a run's config that has moved.
    With `read_only`, a store of an older format is read as it is, and is not upgraded.
    """

    def __init__(
        self,
        state_dir: Path,
        clock: Clock = lambda: datetime.now(UTC),
        *,
        config: str | None = None,
        config_file: Path | None = None,
        read_only: bool = False,
    ) -> None:
        self._read_only = read_only
        self._config = config
        self._config_file = config_file
        self._file = state_dir / FILE_NAME
        self._clock = clock
        self._database: Database | None = None
        self._recorders: list[Recorder] = []

    def __enter__(self) -> Self:
        return self

    def __exit__(self, error_type: type[BaseException] | None, *_: object) -> None:
        try:
            while self._recorders:
                self._recorders.pop().close()
        except StoreError:
            # A failure to save must not hide an error that is already on its way out.
            if error_type is None:
                raise
        finally:
            if self._database is not None:
                self._database.close()
                self._database = None

    def close(self) -> None:
        self.__exit__(None)

    @property
    def is_gone(self) -> bool:
        """Whether the file was removed or replaced while open. This object keeps the old one."""
        return self._database is not None and self._database.is_gone

    @property
    def met_damage(self) -> bool:
        """Whether something that was asked for so far had to be left out."""
        return self._database is not None and bool(self._database.damage)

    def met_damage_in(self, run_id: str) -> bool:
        """Whether a part of this run had to be left out when it was loaded."""
        damage = self._database.damage if self._database else ()
        return any(what.endswith(f"run {run_id}") for what in damage)

    def has(self, run_id: str) -> bool:
        with self._reading() as database:
            return has_run(database, run_id)

    def begin(
        self,
        selection: Selection,
        cells: Sequence[Cell],
        criteria: Criteria = NO_CRITERIA,
        label: str | None = None,
        models: str | None = None,
        revision: str | None = None,
    ) -> Recorder:
        """Start a run of these cells. Other processes can load it from now on."""
        database, started = self._create(), self._clock().astimezone(UTC)
        with database.transaction("write"):
            run = Run(
                id=unused_run_id(database, started),
                started=started,
                finished=None,
                selection=selection,
                cells=(),
                problems=(),
                label=label,
                criteria=criteria,
                models=models,
                config=self._config,
                revision=revision,
            )
            begin_run(database, run, cells)
            claim = Claim(self._file, run.id)
        return self._record(run.id, claim)

    def resume(self, run_id: str, *, as_it_is: bool = False) -> Recorder:
        """Go on with a stored run. Raises UsageError if another process still has it.

        `as_it_is` is for a run that went on elsewhere meanwhile, so that its problems still stand.
        """
        database = self._open()
        with database.transaction("write"):
            load_header(database, run_id)
            if describe_record(run_id) in database.damage:
                raise StoreError(f"Run {run_id} is too damaged to be resumed. Start a new run.")
            claim = Claim(self._file, run_id)
            if not as_it_is:
                reopen_run(database, run_id)
        return self._record(run_id, claim)

    @contextmanager
    def orders(self, purpose: Literal["read", "write"] = "read") -> Iterator[Orders]:
        """One transaction on what a server remembers."""
        database = self._create()
        with database.transaction(purpose):
            yield Orders(database)

    def keep_gate(self, run_id: str, gate: Gate) -> None:
        """Store a gate's answer. It stands until the run is resumed."""
        database = self._open()
        with database.transaction("write"):
            write_gate(database, run_id, gate)

    def prune(
        self,
        days: int,
        *,
        dry_run: bool = False,
        sparing: str | None = None,
        next_label: str | None = None,
    ) -> list[str]:
        """Remove old runs, and give their ids. `next_label` is that of a run about to begin."""
        if not self._exists():
            return []
        database = self._open()
        with database.transaction("write"):
            old = old_runs(database, self._clock() - timedelta(days=days), self._config, next_label)
            live = live_runs(self._file)
            old = [run_id for run_id in old if run_id not in live and run_id != sparing]
            old = without_baselines(database, old)
            if not dry_run:
                remove_runs(database, old)
        return old

    def compact(self) -> None:
        """Give the room of removed runs back to the disk. Later runs would reuse it anyway."""
        with explained(self._file):
            self._open().execute("VACUUM")

    def durations(
        self, cells: Sequence[Cell], label: str | None = None
    ) -> dict[Cell, dict[str, float]]:
        """By case id, the seconds that each took when it last ran."""
        with self._reading() as database:
            return last_durations(database, cells, label, self._config)

    def add_import(
        self,
        name: str | None,
        label: str | None,
        criteria: Criteria,
        extend: Extend,
        revision: str | None = None,
    ) -> str:
        """Make or extend the imported run whose id is `name`, and give its id."""
        database = self._create()
        with database.transaction("write"):
            return write_logs(
                database, name, label, criteria, self._clock(), extend, self._config, revision
            )

    def add_runs(self, runs: Sequence[Run]) -> list[ImportedReport]:
        """Store whole runs that were made elsewhere: all of them, or none."""
        database = self._create()
        with database.transaction("write"):
            live = live_runs(self._file)
            return [write_report(database, run, live) for run in runs]

    def load(self, name: str | None = None) -> Run:
        """The run with this id, else the last with this label, else the one whose id starts so.

        `LABEL~1` is the one before that label's last. By default it is the last one begun.
        """
        with self._reading() as database:
            runs = all_runs(database)
        if not runs:
            raise self._no_runs()
        chosen = find_run(name, runs, self._config, self._file.parent)
        with self._reading(f"Run {chosen}") as database:
            run = load_run(database, chosen)
        folder = Path(os.path.realpath(self._file.parent))
        config_file = config_file_of(run, folder) or self._config_file
        return replace(run, state_dir=folder, config_file=config_file)

    def load_part(self, run_id: str, cells: Sequence[Cell]) -> Run:
        """The run as if it had only these cells."""
        with self._reading(f"Run {run_id}") as database:
            return load_run(database, run_id, set(cells))

    def runs(self, limit: int, label: str | None = None) -> Sequence[RunSummary]:
        """The last ones begun, newest first."""
        with self._reading() as database:
            ids = latest_ids(database, limit, label)
        return self.summaries(ids)

    def entries(self) -> list[RunEntry]:
        """The id and the series of every run, newest first."""
        if not self._exists():
            return []
        with self._reading() as database:
            return all_runs(database)

    def summaries(self, ids: Sequence[str]) -> Sequence[RunSummary]:
        if not ids:
            return []
        # The claims are read first, so a run that ends meanwhile never looks as if it was killed.
        claimed = set(filter(self.is_live, ids))
        with self._reading() as database:
            return [
                replace(run, live=run.id in claimed and not run.finished)
                for run in summaries_of(database, ids)
            ]

    def is_live(self, run_id: str) -> bool:
        """Whether a controller has the run now. A killed run is unfinished, but not live."""
        with explained(self._file):
            return is_claimed(self._file, run_id)

    def configs(self) -> list[str]:
        """The names of those that have a run here, the one that ran last first."""
        return configs_of(self.entries())

    def cases(self, globs: Sequence[str]) -> list[Case]:
        """Those whose name or suite matches."""
        with self._reading() as database:
            return list(cases_matching(database, globs).values())

    def losses(self, days: int) -> Mapping[tuple[str, str], Sequence[Loss]]:
        """By target and device, the runs of the last `days` that lost it, newest first."""
        if not self._exists():
            return {}
        with self._reading() as database:
            return losses_since(database, self._config, self._clock() - timedelta(days=days))

    def placements(self, common: Cell, bundle: str) -> Mapping[str, Sequence[str]]:
        """By case id, its backends in the last run of this bundle that tried them all."""
        if not self._exists():
            return {}
        with self._reading() as database:
            return last_placements(database, common, bundle)

    def trend(self, run: Run) -> Sequence[RunSummary]:
        """Up to 30 runs that can be compared with this one and end with it, oldest first."""
        try:
            with self._reading(f"A run before {run.id}") as database:
                return trend_of(database, run)
        except StoreError as error:
            logging.getLogger(__name__).warning("The report has no trend. %s", error)
            return ()

    def past_of(self, run: Run) -> Mapping[Cell, Past]:
        """The last verdicts before this run, on its cases and on those that it has lost."""
        with self._reading(f"A run before {run.id}") as database:
            return past_of(database, run)

    def past_of_models(
        self, run_id: str, cells: Sequence[Cell], models: Sequence[Case]
    ) -> Mapping[tuple[Cell, Case], Sequence[PastResult]]:
        """Their last verdicts before this run, which need not have any results yet."""
        with self._reading(f"A run before {run_id}") as database:
            return past_of_models(database, run_id, cells, models)

    def past_of_cases(
        self, globs: Sequence[str], where: Selection, label: str | None = None
    ) -> Mapping[Cell, Past]:
        """Every verdict on the cases whose name or suite matches, in the selected cells.

        Without a label it has every series of the config.
        """
        with self._reading() as database:
            return past_of_cases(database, globs, where, label, self._config)

    def troubled_cases(self, run: Run) -> Mapping[Cell, Past]:
        """The latest runs up to this one, on the cases that failed or were retried in any."""
        with self._reading(f"A run before {run.id}") as database:
            return troubled_cases(database, run)

    @contextmanager
    def _reading(self, what: str = "A run") -> Iterator[Database]:
        if not self._exists():
            raise self._no_runs()
        database = self._open()
        with database.transaction("read"):
            try:
                yield database
            except DAMAGE as error:
                raise StoreError(
                    f"{what} in {self._file} is damaged: {error}. "
                    "Restore the file from a backup, or name another run."
                ) from error

    def _record(self, run_id: str, claim: Claim) -> Recorder:
        self._recorders.append(Recorder(self._open(), run_id, claim, self._clock))
        return self._recorders[-1]

    def _exists(self) -> bool:
        with explained(self._file):
            return self._database is not None or self._file.exists()

    def _create(self) -> Database:
        with explained(self._file):
            prepare_folder(self._file.parent)
        return self._open()

    def _open(self) -> Database:
        if self._database is None:
            self._database = Database(self._file, read_only=self._read_only)
        return self._database

    def _no_runs(self) -> UsageError:
        return UsageError(
            f"No runs are stored in {self._file.parent}. "
            "Make one with `farm run`, or name another state folder with --state."
        )
