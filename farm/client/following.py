"""A run that a server carries out: starting it, following it, and cancelling it."""

import logging
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from queue import SimpleQueue

from farm.client.retelling import News
from farm.client.server import Server
from farm.core.errors import FarmError, Fault
from farm.core.events import Listener
from farm.core.runs import ExitStatus
from farm.lab import protocol
from farm.lab.errors import ServerAway
from farm.lab.protocol import Accepted, Cancel, Progress, Submission, path_to

_PATIENCE_ONCE_STOPPED = 5.0


class RemoteRun:
    """Either `start` it or `join` it. It goes on without this process, unless it is stopped."""

    id: str

    def __init__(self, server: Server) -> None:
        self._server = server
        self._cursor = ""
        self._inbox: SimpleQueue[Progress | Cancel | Exception] = SimpleQueue()

    @property
    def address(self) -> str:
        """Of its page."""
        return self._server.url + path_to("/live/{run}", run=self.id)

    def stop(self, status: ExitStatus) -> None:
        """Have `follow` cancel it. Safe in a signal handler, or any thread."""
        self._server.patience = min(self._server.patience, _PATIENCE_ONCE_STOPPED)
        self._inbox.put(Cancel(status))

    def start(self, submission: Submission) -> None:
        try:
            accepted = self._server.call(lambda api: api.post(protocol.RUNS, submission, Accepted))
        except ServerAway as error:
            raise ServerAway(f"{error} `farm runs` shows whether the run began.") from error
        self.join(accepted.run, accepted.cursor)
        for warning in accepted.warnings:
            logging.getLogger(__name__).warning("%s", warning)

    def join(self, run_id: str, cursor: str = "") -> None:
        self.id, self._cursor = run_id, cursor

    def follow(self, listener: Listener) -> None:
        """Returns once the stored run is final."""
        # A poll lasts many seconds, and a cancel must not wait for it.
        threading.Thread(target=self._poll, name="following", daemon=True).start()
        news = News()
        while True:
            match self._inbox.get():
                case Cancel() as cancel:
                    self._cancel(cancel)
                case Exception() as error:
                    raise error
                case Progress() as progress:
                    for event in news.of(progress):
                        listener(event)
                    if progress.error:
                        raise Fault("store-full", progress.error)
                    if progress.finished:
                        return

    @contextmanager
    def offering_to_go_on(self) -> Iterator[None]:
        """Whatever keeps its verdict from this client leaves the answer open: status 3."""
        try:
            yield
        except FarmError as error:
            raise Fault(
                "run-out-of-sight",
                f"{error}\nRun {self.id} may still be going. "
                f"`farm run --resume {self.id}` follows it, or runs the rest.",
            ) from error

    def _cancel(self, cancel: Cancel) -> None:
        self._server.call(lambda api: api.post(path_to(protocol.CANCEL, run=self.id), cancel))

    def _poll(self) -> None:
        path = path_to(protocol.PROGRESS, run=self.id)
        try:
            while True:
                progress = self._server.call(
                    lambda api: api.get(path, Progress, after=self._cursor)
                )
                self._cursor = progress.cursor
                self._inbox.put(progress)
                if progress.finished or progress.error:
                    return
        except Exception as error:
            self._inbox.put(error)
