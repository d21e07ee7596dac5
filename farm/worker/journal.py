"""An attempt's events in a file, where they wait for the server and outlast the worker."""

import re
from contextlib import suppress
from pathlib import Path
from urllib.parse import quote

from farm.core.errors import Fault
from farm.core.events import Event, Heartbeat
from farm.lab.errors import BadMessage
from farm.lab.protocol import decode, encode

_GROUP_BYTES = 4 << 20
"""A line ends early at this size, so that any one fits a message."""
_READ_BYTES = 1 << 20


def journal_file(folder: Path, run: str, attempt: int) -> Path:
    return folder / f"{quote(run, safe='')}.{attempt}.jsonl"


def journals_of(folder: Path, run: str) -> dict[int, Path]:
    """By attempt, earliest first."""
    name = re.compile(rf"{re.escape(quote(run, safe=''))}\.([0-9]+)\.jsonl")
    found = ((name.fullmatch(file.name), file) for file in folder.glob("*.jsonl"))
    return dict(sorted((int(match[1]), file) for match, file in found if match))


class JournalWriter:
    """A Listener. Each line has the events up to a heartbeat, where a run can be taken up again."""

    def __init__(self, file: Path) -> None:
        self._file = file
        self._pending: list[bytes] = []
        self._pending_bytes = 0

    def __call__(self, event: Event) -> None:
        if not isinstance(event, Heartbeat):
            self._pending.append(encoded := encode(event))
            self._pending_bytes += len(encoded)
        if isinstance(event, Heartbeat) or self._pending_bytes >= _GROUP_BYTES:
            self.flush()

    def flush(self) -> None:
        """Raises a Fault, after which nothing more may be written."""
        if not self._pending:
            return
        try:
            with self._file.open("ab") as stream:
                stream.write(b"[%b]\n" % b",".join(self._pending))
        except OSError as error:
            raise Fault(
                "cache-full",
                f"It cannot keep results in {self._file.parent}: {error.strerror}. "
                "Make sure that the folder has room and can be written.",
            ) from error
        self._pending, self._pending_bytes = [], 0


class JournalReader:
    """It may follow a writer. A line that is cut short or damaged is taken for the end."""

    def __init__(self, file: Path) -> None:
        self._file = file
        self._offset = 0
        self._number = 0
        """That of the first event at `_offset`."""

    def read(self, first: int) -> tuple[Event, ...]:
        """The next few from this number on. There are none only at the end."""
        if first < self._number:
            self._offset = self._number = 0
        events: list[Event] = []
        size = 0
        with suppress(FileNotFoundError, BadMessage), self._file.open("rb") as stream:
            stream.seek(self._offset)
            while size < _READ_BYTES and (line := stream.readline()).endswith(b"\n"):
                group = decode(line, tuple[Event, ...])
                if wanted := group[max(first - self._number, 0) :]:
                    events += wanted
                    size += len(line)
                self._offset += len(line)
                self._number += len(group)
        return tuple(events)
