"""One connection to the store's file: opening, upgrading, transactions and values."""

import logging
import os
import re
import sqlite3
import time
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any, Literal

from farm.store.errors import ELSEWHERE, StoreError, explained, primary_code
from farm.store.schema import APPLICATION_ID, MIGRATIONS, VIEWS, Migration

_LOCK_WAIT_SECONDS = 60.0
_UNWRITABLE = (
    *(sqlite3.SQLITE_READONLY, sqlite3.SQLITE_CANTOPEN, sqlite3.SQLITE_PERM),
    *(sqlite3.SQLITE_FULL, sqlite3.SQLITE_IOERR),
)
_UNFIT_FOR_TEXT = re.compile("[\0\ud800-\udfff]")


class Database:
    """Opens `file`, creating it if need be, and brings it to the newest format.

    An older store that cannot be written, as in a read-only folder, is read as it is. So is one
    that is opened `read_only`, since the farm that writes to it may be an older one.
    """

    def __init__(
        self, file: Path, migrations: Sequence[Migration] = MIGRATIONS, *, read_only: bool = False
    ) -> None:
        self._file = file
        self.damage: set[str] = set()
        """What has been found unreadable so far."""
        self._not_upgraded: sqlite3.Error | None = None
        with explained(file):
            self._connection = sqlite3.connect(
                _uri(file),
                uri=True,
                timeout=_LOCK_WAIT_SECONDS,
                isolation_level=None,
                # One thread uses it at a time, but not always the one that opened it.
                check_same_thread=False,
            )
            self._connection.text_factory = partial(str, encoding="utf-8", errors="replace")
            try:
                if read_only:
                    self._read_as_it_is(migrations)
                else:
                    self._upgrade(migrations)
                self._identity = file.stat()
                self.execute("PRAGMA foreign_keys = ON")
                # With a write-ahead log this survives a killed process, without a sync a commit.
                self.execute("PRAGMA synchronous = NORMAL")
            except BaseException:
                self.close()
                raise

    def close(self) -> None:
        self._connection.close()

    @property
    def is_gone(self) -> bool:
        """Whether its name has ceased to lead to it. The connection works all the same."""
        try:
            return not os.path.samestat(self._identity, self._file.stat())
        except OSError:
            return True

    def note_damage(self, what: str) -> str:
        """Warn of it, once, and give the words."""
        message = f"{what} is damaged in {self._file}, and counts for nothing."
        if what not in self.damage:
            self.damage.add(what)
            logging.getLogger(__name__).warning("%s", message)
        return message

    @contextmanager
    def transaction(self, purpose: Literal["read", "write"]) -> Iterator[None]:
        """A reader sees the store at one moment. A writer's changes land whole or not at all."""
        with explained(self._file), self._connection:
            if purpose == "write" and self._not_upgraded:
                raise self._not_upgraded
            # SQLite waits for the write lock at the start of a transaction, never in its middle.
            self.execute("BEGIN IMMEDIATE" if purpose == "write" else "BEGIN")
            yield

    def execute(self, sql: str, *values: object) -> list[list[Any]]:
        """Run one statement and give its rows. Any `str` comes back as it went in."""
        cursor = self._connection.execute(sql, [_to_column(value) for value in values])
        return [[_text(each) if type(each) is bytes else each for each in row] for row in cursor]

    def change(self, sql: str, rows: Iterable[Sequence[object]]) -> int:
        """Run a statement for each row of values, and give the number of rows that it changed."""
        return self._connection.executemany(sql, ([*map(_to_column, row)] for row in rows)).rowcount

    def _upgrade(self, migrations: Sequence[Migration]) -> None:
        with self.transaction("read"):
            version = self._version(newest=len(migrations))
        if version == len(migrations):
            return
        try:
            self._migrate(migrations)
        except sqlite3.Error as error:
            if version not in VIEWS or primary_code(error) not in _UNWRITABLE:
                raise
            self._not_upgraded = error
            self._add_views(version)

    def _read_as_it_is(self, migrations: Sequence[Migration]) -> None:
        with self.transaction("read"):
            version = self._version(newest=len(migrations))
        if version == 0:  # A first run is just making it, so an empty store stands in.
            self._connection.close()
            self._connection = sqlite3.connect(":memory:", isolation_level=None)
            self._migrate(migrations)
        elif version < len(migrations):
            self._add_views(version)
        self.execute("PRAGMA query_only = ON")

    def _add_views(self, version: int) -> None:
        self.execute("PRAGMA temp_store = MEMORY")
        for statement in VIEWS[version]:
            self.execute(statement)

    def _migrate(self, migrations: Sequence[Migration]) -> None:
        self._use_write_ahead_log()
        # Other rows refer to a table while it is rebuilt. A transaction would ignore this pragma.
        self.execute("PRAGMA foreign_keys = OFF")
        with self._connection:
            self.execute("BEGIN IMMEDIATE")
            # Asked again under the lock, since another farm may have done the work meanwhile.
            for migration in migrations[self._version(newest=len(migrations)) :]:
                for statement in migration:
                    self.execute(statement)
            self.execute(f"PRAGMA user_version = {len(migrations)}")

    def _version(self, newest: int) -> int:
        [[application]] = self.execute("PRAGMA application_id")
        [[version]] = self.execute("PRAGMA user_version")
        if application != APPLICATION_ID and self.execute("SELECT 1 FROM sqlite_master LIMIT 1"):
            raise StoreError(
                f"{self._file} is another program's database. Move it aside, or {ELSEWHERE}."
            )
        if version > newest:
            raise StoreError(
                f"The store {self._file} was written by a newer farm: its format is {version}, "
                f"and this farm reads up to {newest}. Upgrade farm, or {ELSEWHERE}."
            )
        return int(version)

    def _use_write_ahead_log(self) -> None:
        """Let reports read while runs write. The file remembers the setting."""
        deadline = time.monotonic() + _LOCK_WAIT_SECONDS
        while True:
            try:
                self.execute("PRAGMA journal_mode = WAL")
                return
            except sqlite3.OperationalError as error:
                # This pragma fails at once when two farms race, whatever the busy timeout.
                if primary_code(error) != sqlite3.SQLITE_BUSY or time.monotonic() > deadline:
                    raise
                time.sleep(0.01)


def _uri(file: Path) -> str:
    # Even a reader makes files beside the store, unless it is told that nothing will change.
    # That holds for a read-only folder with no log in it, such as a mounted CI artifact.
    at_rest = file.exists() and not Path(f"{file}-wal").exists()
    frozen = at_rest and not os.access(file.parent, os.W_OK)
    return file.absolute().as_uri() + ("?immutable=1" if frozen else "")


def _text(blob: bytes) -> str:
    try:
        return blob.decode("utf-8", "surrogatepass")
    except UnicodeDecodeError:
        return blob.decode("utf-8", "replace")


def _to_column(value: object) -> object:
    # SQLite's text functions stop at a NUL, and Python's driver refuses a lone surrogate.
    if isinstance(value, str) and _UNFIT_FOR_TEXT.search(value):
        return value.encode("utf-8", "surrogatepass")
    return value
