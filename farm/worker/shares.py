"""One attempt at a worker's share of a run."""

import logging
import threading
import traceback
from collections.abc import Callable
from concurrent.futures import Future, wait
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import TypeVar

from msgspec import Struct

from farm.config import Config
from farm.core.errors import FarmError, Fault
from farm.core.events import Event, ProblemFound
from farm.engine import Stop, execute
from farm.lab import protocol
from farm.lab.api import ServerApi
from farm.lab.checking import order_from_json
from farm.lab.errors import CannotKeep, Refused, ServerAway
from farm.lab.files import FileCache
from farm.lab.protocol import Attempt, Failure, path_to
from farm.lab.unpacking import unpack
from farm.worker.journal import JournalWriter, journal_file, journals_of
from farm.worker.reporting import SECONDS_BETWEEN_TRIES, Reporter, ends_the_attempt, ends_the_worker

_POLL_SECONDS = 0.1
_SECONDS_FOR_LAST_EVENTS = 5.0
"""How long a worker that is shutting down waits for the server to take them."""

_log = logging.getLogger(__name__)
_T = TypeVar("_T")


class LabHost(Struct, frozen=True):
    """What all the shares of one worker have in common."""

    name: str
    api: ServerApi
    load_config: Callable[[], Config]
    """Called for each share, so that an edit needs no restart."""
    state_dir: Path
    tell: Callable[[str], None]

    @property
    def folder(self) -> Path:
        return self.state_dir / "workers" / self.name

    @property
    def journals(self) -> Path:
        return self.folder / "unsent"

    @property
    def files(self) -> FileCache:
        return FileCache(self.folder / "files")


class HandedBack(Exception):
    """The worker is shutting down, and the share is to be tried again."""


class _Stopped(Exception):
    """It was told to stop before it had begun on the devices."""


class Share:
    """The life of a share:

    1. It sends what earlier attempts left in their journals, and begins a new attempt.
    2. It fetches the files, unpacks the order and executes it. The events go to a journal, so the
       devices never wait for the server.
    3. Meanwhile a `Reporter` sends the journal, and hears whether the run was cancelled.
    """

    def __init__(self, host: LabHost, run: str, shutdown: threading.Event) -> None:
        """At `shutdown` it stops, and leaves the rest to a later attempt."""
        self._host = host
        self._run = run
        self._stop = Stop()
        self._shutdown = shutdown

    def carry_out(self) -> None:
        """Returns once the server wants no more of it. Raises HandedBack or Refused."""
        self._send_leftovers()
        path = path_to(protocol.ATTEMPTS, run=self._run)
        try:
            attempt = self._persist(lambda: self._host.api.post(path, None, Attempt))
        except _Stopped:
            raise HandedBack from None
        if attempt.share is not None:
            self._attempt(attempt.number, attempt.share)

    def _send_leftovers(self) -> None:
        for number, journal in journals_of(self._host.journals, self._run).items():
            reporter = Reporter(self._host.api, self._run, number, journal)
            reporter.close(last=False)
            try:
                self._await_sending(reporter, _in_thread(partial(reporter.run, lambda: None)))
            except Refused as refusal:
                if ends_the_worker(refusal):
                    raise
                self._tell(f"what attempt {number} left is not taken. {refusal}")

    def _attempt(self, number: int, share: str) -> None:
        self._tell("begun." if number <= 1 else f"begun, as attempt {number}.")
        journal = journal_file(self._host.journals, self._run, number)
        journal.unlink(missing_ok=True)  # A namesake that another server did not take.
        reporter = Reporter(self._host.api, self._run, number, journal)
        sending = _in_thread(partial(reporter.run, self._stop.set))
        sending.add_done_callback(lambda _: self._stop.set())  # Nothing more would be stored.
        failure = self._failure_of(partial(self._execute, share, JournalWriter(journal)))
        is_handed_back, was_stopped = self._shutdown.is_set(), self._stop.is_set
        reporter.close(last=not is_handed_back, failure=failure)
        try:
            self._await_sending(reporter, sending)
        except Exception as error:
            if isinstance(error, HandedBack) or ends_the_worker(error) or ends_the_attempt(error):
                raise
            failure = Failure("worker-error", f"Its results did not get through. {error}")
            self._await_sending(reporter, _in_thread(partial(reporter.give_up, failure)))
        if is_handed_back:
            raise HandedBack
        if failure:
            _log.warning("Run %s: given up. %s", self._run, failure.message)
        else:
            self._tell("stopped." if was_stopped else "done.")

    def _execute(self, share: str, journal: JournalWriter) -> None:
        host = self._host
        order = order_from_json(share)
        for digest in host.files.missing(order.files):
            self._persist(partial(host.api.download, [digest], host.files))
        unpacked = unpack(order, host.name, host.load_config(), host.state_dir, host.files.path)
        for problem in unpacked.problems:
            journal(ProblemFound(problem))
        journal.flush()

        def listen(event: Event) -> None:
            journal(event)
            if self._shutdown.is_set():
                self._stop.set()

        execute(unpacked.request, listen, self._stop)

    def _failure_of(self, work: Callable[[], None]) -> Failure | None:
        """Another attempt would meet the same, so any error ends the share."""
        try:
            work()
        except _Stopped:
            pass
        except Fault as fault:
            return Failure(fault.cause, str(fault))
        except CannotKeep as error:
            return Failure("cache-full", str(error))
        except FarmError as error:
            return Failure("worker-error", str(error))
        except Exception as error:
            _log.warning("Run %s: %s", self._run, traceback.format_exc())
            why = f"This is a fault in farm itself, and the worker's log has more: {error!r}."
            return Failure("worker-error", why)
        return None

    def _persist(self, call: Callable[[], _T]) -> _T:
        """Again while the server is away. A call that hangs does not hold up a stop."""
        while not self._must_stop:
            calling = _in_thread(call)
            while not (self._must_stop or wait([calling], _POLL_SECONDS).done):
                pass
            with suppress(ServerAway, TimeoutError):
                return calling.result(timeout=0)
            if not self._must_stop:
                self._shutdown.wait(SECONDS_BETWEEN_TRIES)
        raise _Stopped

    @property
    def _must_stop(self) -> bool:
        return self._stop.is_set or self._shutdown.is_set()

    def _await_sending(self, reporter: Reporter, sending: Future[None]) -> None:
        while not (self._shutdown.is_set() or wait([sending], _POLL_SECONDS).done):
            pass
        if not wait([sending], _SECONDS_FOR_LAST_EVENTS).done:
            reporter.abandon()
            raise HandedBack
        sending.result()

    def _tell(self, news: str) -> None:
        self._host.tell(f"Run {self._run}: {news}")


def _in_thread(call: Callable[[], _T]) -> Future[_T]:
    """Unlike a pool's thread, this one need not end before the worker does."""
    future: Future[_T] = Future()

    def settle() -> None:
        try:
            future.set_result(call())
        except Exception as error:
            future.set_exception(error)

    threading.Thread(target=settle, daemon=True).start()
    return future
