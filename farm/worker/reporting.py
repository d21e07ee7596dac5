"""Sending an attempt's journal to the server, however long that is away."""

import threading
from collections.abc import Callable
from pathlib import Path
from time import monotonic

from farm.core.errors import FarmError
from farm.lab import protocol
from farm.lab.api import ServerApi
from farm.lab.errors import Refused
from farm.lab.protocol import Acknowledged, Events, Failure, path_to
from farm.worker.journal import JournalReader

SECONDS_BETWEEN_TRIES = 1.0

_SECONDS_BETWEEN_GROUPS = 0.1
_SECONDS_OF_SILENCE = 1.0
"""Then it sends an empty group, since a cancel comes only with an answer."""
_TRIES_AT_SERVER_ERROR = 10
_DISK_FULL = 507


def ends_the_worker(error: BaseException) -> bool:
    """Whether its token is revoked, or its version refused."""
    return isinstance(error, Refused) and error.status in (401, 426)


def ends_the_attempt(error: BaseException) -> bool:
    """Whether a later attempt has begun, or the run has ended without this one."""
    return isinstance(error, Refused) and error.status == 409


class Reporter:
    """`run` is for one thread, and the other methods for any.

    The journal is removed once the server has it all, or wants no more of it.
    """

    def __init__(self, api: ServerApi, run: str, attempt: int, journal: Path) -> None:
        self._api = api
        self._path = path_to(protocol.EVENTS, run=run)
        self._attempt = attempt
        self._journal = journal
        self._reader = JournalReader(journal)
        self._stored = 0
        self._is_last = False
        self._failure: Failure | None = None
        self._closed = threading.Event()
        self._abandoned = threading.Event()

    def close(self, *, last: bool, failure: Failure | None = None) -> None:
        """The journal is complete. With `last`, so is the share."""
        self._is_last, self._failure = last, failure
        self._closed.set()

    def abandon(self) -> None:
        """What is not sent by now stays in the journal."""
        self._abandoned.set()

    def run(self, stop: Callable[[], None]) -> None:
        """Until all is sent. It calls `stop` if the server says so. Raises Refused."""
        try:
            if not self._send_all(stop):
                return
        except Refused as refusal:
            if ends_the_attempt(refusal):
                self._journal.unlink(missing_ok=True)
            raise
        self._journal.unlink(missing_ok=True)

    def give_up(self, failure: Failure) -> None:
        """End the share without the events that `run` could not send. Raises Refused."""
        if self._post(Events(self._attempt, self._stored, (), last=True, failure=failure)):
            self._journal.unlink(missing_ok=True)

    def _send_all(self, stop: Callable[[], None]) -> bool:
        heard_at = float("-inf")
        while not self._abandoned.is_set():
            is_closed = self._closed.is_set()  # Before reading, or the last lines could be missed.
            events = self._reader.read(self._stored)
            is_end = is_closed and not events
            if events or is_end or monotonic() >= heard_at + _SECONDS_OF_SILENCE:
                last = is_end and self._is_last
                failure = self._failure if last else None
                answer = self._post(Events(self._attempt, self._stored, events, last, failure))
                if answer is None:
                    break
                if is_end and answer.stored >= self._stored:
                    return True
                self._stored, heard_at = answer.stored, monotonic()
                if answer.stop:
                    stop()
            self._closed.wait(_SECONDS_BETWEEN_GROUPS)
        return False

    def _post(self, group: Events) -> Acknowledged | None:
        """None if it was abandoned first."""
        server_errors = 0
        while True:
            try:
                return self._api.post(self._path, group, Acknowledged)
            except Refused as refusal:
                if refusal.status != _DISK_FULL:
                    server_errors += 1
                if refusal.status < 500 or server_errors >= _TRIES_AT_SERVER_ERROR:
                    raise
            except FarmError:
                pass  # It is away, or something else answers in its place.
            if self._abandoned.wait(SECONDS_BETWEEN_TRIES):
                return None
