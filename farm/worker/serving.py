"""A worker from its start to its end."""

import logging
import os
import threading
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

from filelock import FileLock, Timeout

from farm.core.errors import UsageError
from farm.lab.errors import Refused, ServerAway
from farm.lab.files import KEEP_DAYS, is_older
from farm.lab.tokens import Role
from farm.lab.unpacking import prune_unpacked
from farm.store.folder import prepare_folder
from farm.worker.presence import Announcer, offered_targets
from farm.worker.queue import serve_queue
from farm.worker.reporting import SECONDS_BETWEEN_TRIES, ends_the_worker
from farm.worker.shares import HandedBack, LabHost, Share

_log = logging.getLogger(__name__)


class Worker:
    """Temporal's queue calls `work` for each run, in a thread of its own."""

    def __init__(self, host: LabHost) -> None:
        self.stop = threading.Event()
        """Set it to hand back every share, and so end `serve`."""
        self._host = host
        self._announcer = Announcer(host)
        self._shares = 0
        self._lock = threading.Lock()
        self._refusal: Refused | None = None

    def join(self) -> None:
        """Check the config and the token, waiting for a server that is away."""
        host = self._host
        offered_targets(host.load_config(), host.name)
        is_waiting = False
        while True:
            try:
                identity = host.api.whoami()
                break
            except ServerAway as error:
                if not is_waiting:
                    _log.warning("%s The worker waits for it.", error)
                is_waiting = True
                time.sleep(SECONDS_BETWEEN_TRIES)
        if (identity.name, identity.role) != (host.name, Role.WORKER):
            raise UsageError(
                f"FARM_TOKEN is the {identity.role} token {identity.name}, and not that of the "
                f"worker {host.name}. On the server, make a token with the name {host.name} and "
                "the role worker."
            )

    def serve(self, temporal: str | None = None) -> None:
        """Until `stop`. Raises Refused if the server will no longer have this worker."""
        host = self._host
        names = ", ".join(each.name for each in offered_targets(host.load_config(), host.name))

        def ready() -> None:
            # It has been read by now, and no program has been started that would inherit it.
            os.environ.pop("TEMPORAL_API_KEY", None)
            threading.Thread(target=self._announce, daemon=True).start()
            host.tell(f"The worker {host.name} serves {names} for {host.api.url}. Ctrl-C ends it.")

        with self._own_folder():
            self._prune()
            try:
                serve_queue(
                    host.api, host.name, self.work, self.stop, temporal=temporal, ready=ready
                )
            except Refused as refusal:
                self._refusal = self._refusal or refusal
        if refused := self._refusal:
            raise Refused(f"The server refuses the worker {host.name}. {refused}", refused.status)

    def work(self, run: str) -> None:
        """If it raises, Temporal offers the share again."""
        try:
            with self._running():
                Share(self._host, run, self.stop).carry_out()
        except HandedBack:
            self._host.tell(f"Run {run}: handed back. It goes on when this worker does.")
            raise
        except Refused as refusal:
            if ends_the_worker(refusal):
                self._end_with(refusal)
                raise
            _log.warning("Run %s: %s", run, refusal)
            if refusal.status >= 500:
                raise
        except Exception as error:
            _log.warning("Run %s: %r", run, error)
            raise

    @contextmanager
    def _running(self) -> Iterator[None]:
        with self._lock:
            self._shares += 1
        self._announcer.survey_soon()
        try:
            yield
        finally:
            self._announcer.survey_now()
            with self._lock:
                self._shares -= 1
                if not (self._shares or self.stop.is_set()):
                    self._prune()

    def _announce(self) -> None:
        try:
            self._announcer.run(self.stop)
        except Refused as refusal:
            self._end_with(refusal)

    def _end_with(self, refusal: Refused) -> None:
        self._refusal = refusal
        self.stop.set()

    def _prune(self) -> None:
        """Only while no share runs, since one may be using what looks old."""
        try:
            self._host.files.prune()
            prune_unpacked(KEEP_DAYS)
            for journal in self._host.journals.glob("*.jsonl"):
                if is_older(journal, KEEP_DAYS):
                    journal.unlink()
        except OSError as error:
            _log.warning("Cannot remove %s: %s.", error.filename, error.strerror)

    def _own_folder(self) -> ExitStack:
        """Two workers of one name would each take the other's journals for leftovers."""
        host, held = self._host, ExitStack()
        try:
            prepare_folder(host.state_dir)
            host.journals.mkdir(parents=True, exist_ok=True)
            held.enter_context(FileLock(host.folder / "lock", timeout=0))
        except Timeout as error:
            raise UsageError(
                f"The worker {host.name} is running already, with {host.state_dir}."
            ) from error
        except OSError as error:
            raise UsageError(f"Cannot write to {host.folder}: {error.strerror}.") from error
        return held
