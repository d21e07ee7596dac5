"""Committing a run's events a group at a time, even as the disk fills up."""

from collections.abc import Callable, Sequence
from contextlib import closing
from datetime import UTC, datetime

from farm.core.events import DeviceBusy, Event
from farm.core.runs import ExitStatus
from farm.store.claims import Claim
from farm.store.database import Database
from farm.store.errors import StoreError
from farm.store.orders import Orders
from farm.store.writing import Writer

Clock = Callable[[], datetime]

GROUP_SIZE = 200
"""The most events that wait for a `flush`. It bounds memory, and how long the lock is held."""


class Recorder:
    """The Listener that stores one run. Call it from one thread at a time."""

    def __init__(self, database: Database, run_id: str, claim: Claim, clock: Clock) -> None:
        self.run_id = run_id
        self.trouble: StoreError | None = None
        """Set once the store has needed the room held in reserve. The run should end soon."""
        self._database = database
        self._claim = claim
        self._clock = clock
        self._pending: list[Event] = []
        with database.transaction("read"):
            [[self._run_key, self._started]] = database.execute(
                "SELECT run_key, started FROM runs WHERE id = ?", run_id
            )

    def __call__(self, event: Event) -> None:
        if isinstance(event, DeviceBusy):
            return
        self._pending.append(event)
        if len(self._pending) >= GROUP_SIZE:
            self.flush()

    def flush(self) -> None:
        """Commit the waiting events. After a StoreError they still wait, for the next try."""
        if self._pending:
            self._commit(lambda: self._write(self._pending))
            self._pending.clear()

    def commit(self, events: Sequence[Event], note: Callable[[Orders], None]) -> None:
        """Store a note on the run's order and then these events: all of it, or nothing."""

        def write() -> None:
            note(Orders(self._database))
            self._write(events)

        self._commit(write)

    def finish(self, stopped_with: ExitStatus | None = None) -> None:
        """End the run. Give `stopped_with` where a signal or a fault in farm cut it short."""
        self.flush()
        ending = "UPDATE runs SET finished = ?, stopped_with = ? WHERE run_key = ?"
        now = self._clock().astimezone(UTC).isoformat()
        self._commit(lambda: self._database.execute(ending, now, stopped_with, self._run_key))
        self._claim.close()

    def close(self) -> None:
        with closing(self._claim):
            self.flush()

    def _write(self, events: Sequence[Event]) -> None:
        writer = Writer(self._database, self._run_key)
        for event in events:
            writer.write(event)

    def _commit(self, write: Callable[[], object]) -> None:
        try:
            with self._database.transaction("write"):
                # The key changes when an earlier run is imported.
                ours = "SELECT run_key FROM runs WHERE id = ? AND started = ?"
                if not (rows := self._database.execute(ours, self.run_id, self._started)):
                    raise StoreError(
                        f"Run {self.run_id} has gone from the store, which something else has "
                        "overwritten. Start a new run."
                    )
                [[self._run_key]] = rows
                write()
        except StoreError as error:
            if not self._claim.give_back_room():
                raise
            self.trouble = error
            self._commit(write)
