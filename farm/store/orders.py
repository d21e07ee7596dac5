"""What a server must remember of the runs that workers carry out, to go on after it is killed."""

from collections.abc import Collection, Sequence
from datetime import datetime
from enum import StrEnum

from msgspec import Struct

from farm.core.runs import ExitStatus
from farm.store.columns import load_stop, load_time
from farm.store.database import Database


class ShareState(StrEnum):
    WAITING = "waiting"
    RUNNING = "running"
    ENDED = "ended"
    CUT_SHORT = "cut-short"
    """Its worker gave up, or never said that it had ended."""

    @property
    def is_open(self) -> bool:
        return self in (ShareState.WAITING, ShareState.RUNNING)


class Share(Struct, frozen=True):
    """How far one worker has come with its part of a run."""

    worker: str
    state: ShareState
    attempt: int
    """It goes on rising when the run is resumed."""
    stored: int
    """How many of that attempt's events are committed."""


class OpenOrder(Struct, frozen=True):
    accepted: datetime
    text: str
    stopped_with: ExitStatus | None
    shares: tuple[Share, ...]


class Orders:
    """Call its methods within a transaction, such as that of `Recorder.commit`."""

    def __init__(self, database: Database) -> None:
        self._database = database
        self._execute = database.execute

    def add(self, run_id: str, key: str, now: datetime, text: str, workers: Sequence[str]) -> None:
        self._execute(
            """INSERT INTO orders (run_id, key, accepted, text) VALUES (?1, ?2, ?3, ?4)
            ON CONFLICT (run_id) DO UPDATE
            SET (key, accepted, text, stopped_with) = (?2, ?3, ?4, NULL)""",
            *(run_id, key, now.isoformat(), text),
        )
        self._execute("UPDATE shares SET state = ? WHERE run_id = ?", ShareState.ENDED, run_id)
        self._database.change(
            """INSERT INTO shares (run_id, worker, state) VALUES (?1, ?2, ?3)
            ON CONFLICT (run_id, worker) DO UPDATE SET state = ?3""",
            ((run_id, worker, ShareState.WAITING) for worker in workers),
        )

    def run_of(self, key: str) -> str | None:
        rows = self._execute("SELECT run_id FROM orders WHERE key = ?", key)
        return rows[0][0] if rows else None

    def open_runs(self) -> list[str]:
        rows = self._execute("SELECT run_id FROM orders WHERE text IS NOT NULL ORDER BY accepted")
        return [run_id for [run_id] in rows]

    def load(self, run_id: str) -> OpenOrder:
        [[accepted, text, stopped_with]] = self._execute(
            "SELECT accepted, text, stopped_with FROM orders WHERE run_id = ?", run_id
        )
        rows = self._execute(
            "SELECT worker, state, attempt, stored FROM shares WHERE run_id = ?", run_id
        )
        shares = tuple(Share(worker, ShareState(state), *rest) for worker, state, *rest in rows)
        return OpenOrder(load_time(accepted), text, load_stop(stopped_with), shares)

    def keep_share(self, run_id: str, share: Share) -> None:
        self._execute(
            """UPDATE shares SET (state, attempt, stored) = (?, ?, ?)
            WHERE run_id = ? AND worker = ?""",
            *(share.state, share.attempt, share.stored, run_id, share.worker),
        )

    def overcome_problems(self, run_id: str, targets: Collection[str]) -> None:
        """They are in the past once a new attempt begins: any that last will recur."""
        self._database.change(
            """UPDATE problems SET overcome = 1
            WHERE run_key = (SELECT run_key FROM runs WHERE id = ?) AND target = ?""",
            ((run_id, target) for target in targets),
        )

    def stop(self, run_id: str, status: ExitStatus) -> None:
        self._execute("UPDATE orders SET stopped_with = ? WHERE run_id = ?", status, run_id)

    def close(self, run_id: str) -> None:
        self._execute("UPDATE orders SET text = NULL WHERE run_id = ?", run_id)
