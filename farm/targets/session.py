"""One unbroken stretch of holding a device: its link, its lease, and the watch kept on both."""

import threading
import time
from collections.abc import Callable
from contextlib import suppress
from shlex import quote

from farm.config import DeviceSpec
from farm.core.device import Channel
from farm.core.errors import DeviceFault, DeviceLost, LeaseLost
from farm.targets import connect
from farm.targets.housekeeping import renew_scratch, scratch_of
from farm.targets.leases import BEAT, STALE, Holder, Lease, taking_if_free
from farm.targets.marks import Person
from farm.targets.shell import Completed, Shell
from farm.targets.workdir import WORKDIR, prepare_workdir_then, shared_lease_folder

LEASE_MARK = "FARM_LEASE"
"""In the environment of every process that farm starts, so that strays can be found."""
_FAREWELL = 3.0
_TIDYING = 60.0
_TRIES_TO_JOIN = 5

# busybox's grep reads a line only up to a NUL. A shell drops NULs, but costs a process a file.
_SWEEP = """
exec 2>/dev/null
marked() { case $(cat "$@") in *"$mark"*) ;; *) false ;; esac; }
for round in 1 2 3 4 5; do
  marked /proc/[0-9]*/environ || break
  found=$(grep -lF "$mark" /proc/[0-9]*/environ)
  [ -n "$found" ] || found=$(for f in /proc/[0-9]*/environ; do marked "$f" && echo "$f"; done)
  for f in $found; do f=${f#/proc/}; kill -KILL "${f%/environ}"; done
done
"""


class Session:
    """A Device that works only while it holds the lease. Once it is over, it stays over."""

    def __init__(self, spec: DeviceSpec, holder: Holder, device_key: str, shells: int = 0) -> None:
        """`device_key`, a word, tells this device from the holder's others, across sessions.

        `shells` is how many channels it is likely to be asked for at once.
        """
        self.name = spec.name
        self.workdir = ""
        self.identity = ""
        self.shared_identity = ""
        self.boot_id: str | None = None
        """The kernel makes a new one at each start."""
        self.loss: DeviceFault | None = None
        self.spec = spec
        self._holder = holder
        self._mark = f"{holder.token}.{device_key}."
        self._on_loss: Callable[[DeviceFault], None] = lambda fault: None
        self._losing = threading.Lock()
        self.device = connect(spec, shells + 1)
        self._control = Shell(self.device)
        self._control_lock = threading.RLock()
        self._lease: Lease | None = None
        self._over = threading.Event()
        self._renewed = self._renewed_on_device = float("-inf")

    def begin(
        self,
        wait: float,
        waiting: Callable[[str], None],
        person: Person | None,
        join: Callable[[], bool],
        *,
        again: bool,
    ) -> None:
        """Connect and take the lease. `waiting` hears who holds it. Raises DeviceFault.

        The holder's other sessions share the lease, and may free it until `join` has counted this
        one among them. If that says that it came too late, the lease is taken anew.
        """

        def pause(holder: str, seconds: float) -> None:
            waiting(holder)
            self._over.wait(seconds)
            self._require_live()

        for _ in range(_TRIES_TO_JOIN):
            if self._take_lease(wait, pause, person, again=again) and join():
                break
        else:
            raise self.lose(LeaseLost(f"The lease on {self.name} was lost each time it was taken."))
        threading.Thread(target=self._keep_watch, name=f"{self.name} lease", daemon=True).start()

    @property
    def scratch(self) -> str:
        return scratch_of(self.workdir, self._holder.token)

    @property
    def is_over(self) -> bool:
        return self._over.is_set()

    def on_loss(self, listener: Callable[[DeviceFault], None]) -> None:
        """It is called once, before any other thread learns of the loss, or now if that is past."""
        with self._losing:
            self._on_loss = listener
            if self.loss:
                listener(self.loss)

    def open(self, timeout: float) -> Channel:
        self._require_live()
        channel = _Fenced(self.device.open(timeout), self._require_lease)
        try:
            # The second is for a tcsh that a login script has started, before it gives way to sh.
            marking = f"export {LEASE_MARK}={self._mark} || setenv {LEASE_MARK} {self._mark}\n"
            channel.send(marking.encode(), timeout)
        except DeviceLost:
            channel.close()
            raise
        return channel

    def confirm(self) -> None:
        """Raises unless the device answers now, and is still ours."""
        with self._control_lock:  # So that nobody else uses the shell before a loss is known.
            try:
                self._renew()
            except DeviceFault as fault:
                raise self.lose(fault) from None

    def has_lease(self) -> bool:
        """Like `confirm`, while the lease can still be taken anew."""
        try:
            self._renew()
        except LeaseLost:
            return False
        except DeviceFault as fault:
            raise self.lose(fault) from None
        return True

    @property
    def renewal_script(self) -> str:
        """By this a job renews the lease, at moments when that disturbs nothing."""
        assert self._lease
        return self._lease.renewal_script

    def note_renewal_on_device(self) -> None:
        """It puts off the next renewal. The news may be old, so it is no proof of the lease."""
        self._renewed_on_device = time.monotonic()

    def ask(self, script: str, timeout: float) -> Completed:
        """Run a short script from any thread, even one whose own shell is busy."""
        with self._control_lock:
            self._require_live()
            try:
                return self._control.run(script, timeout)
            except DeviceFault as fault:
                raise self.lose(fault) from None

    def lose(self, fault: DeviceFault) -> DeviceFault:
        """Drop the link, which frees every thread that waits on it. Gives the first such fault."""
        with self._losing:
            if self._over.is_set():
                return self.loss or fault  # `end` may still need the link.
            self.loss = fault
            self._on_loss(fault)
            self._over.set()
        self.close()
        return fault

    def end(self, *, last: bool, keep_shared: bool = False) -> None:
        """Leave no process behind. The `last` of the holder's sessions here frees the lease.

        `keep_shared` is for a holder that still has the machine under another login.
        """
        with self._losing:
            was_live = not self._over.is_set()
            self._over.set()
        if was_live and self._lease and self._control_lock.acquire(timeout=_FAREWELL):
            sweep = _sweeping(self._mark)
            with suppress(DeviceFault):
                if last:
                    tidy = f"{sweep}rm -rf {quote(self.scratch)}"
                    self._lease.release(2 * _FAREWELL, tidy, keep_shared=keep_shared)
                else:
                    self._control.run(sweep, _FAREWELL)
            self._control_lock.release()
        self.close()

    def close(self) -> None:
        self._over.set()
        self.device.close()

    def _take_lease(
        self,
        wait: float,
        pause: Callable[[str, float], None],
        person: Person | None,
        *,
        again: bool,
    ) -> bool:
        """In one round trip if it is free. Gives whether it still has it."""
        with self._control_lock:
            self._require_live()
            shared = shared_lease_folder(self.spec)
            renewing = renew_scratch(WORKDIR, self._holder.token)
            taking = taking_if_free(WORKDIR, self._holder, shared)
            asked = time.monotonic()
            self.workdir, answer = prepare_workdir_then(
                self._control, self.spec, f"{taking}\n{renewing}", _TIDYING
            )
            lease = Lease(self._control, self.workdir, self._holder, shared)
            if was_free := lease.adopt(answer):
                self._renewed = asked
            elif dead := lease.acquire(wait, pause, person):
                self._sweep(dead.token)
            if again:  # A frozen link can leave the last session's processes running.
                self._sweep(self._mark)
            self._lease, self.identity, self.boot_id = lease, lease.identity, lease.boot_id
            self.shared_identity = lease.shared_identity
            if not was_free:
                if not self.has_lease():
                    return False
                self.ask(renew_scratch(quote(self.workdir), self._holder.token), _TIDYING)
            return True

    def _renew(self) -> None:
        with self._control_lock:
            self._require_live()
            assert self._lease
            asked = time.monotonic()
            self._lease.renew()
            self._renewed = asked

    def _keep_watch(self) -> None:
        with suppress(DeviceFault):
            pause = BEAT
            while not self._over.wait(pause):
                # A renewal for another reason counts, which leaves a measurement after it in peace.
                renewed = max(self._renewed, self._renewed_on_device)
                if (pause := renewed + BEAT - time.monotonic()) <= 0:
                    self.confirm()
                    pause = BEAT

    def _require_live(self) -> None:
        if self._over.is_set():
            raise self.loss or DeviceLost(f"{self.name} is no longer in use.")

    def _require_lease(self) -> None:
        """After a pause, as when this process was stopped, a rival may have taken over."""
        self._require_live()
        if time.monotonic() - self._renewed > STALE - BEAT:
            self.confirm()

    def _sweep(self, mark: str) -> None:
        self._control.run(_sweeping(mark), 20)


def _sweeping(mark: str) -> str:
    return f"mark={quote(f'{LEASE_MARK}={mark}')}\n{_SWEEP}"


class _Fenced:
    """A channel that sends nothing without the lease."""

    def __init__(self, channel: Channel, require_lease: Callable[[], None]) -> None:
        self._channel = channel
        self._require_lease = require_lease

    def send(self, data: bytes, timeout: float) -> None:
        self._require_lease()
        self._channel.send(data, timeout)

    def end_input(self) -> None:
        self._channel.end_input()

    def receive(self, timeout: float) -> bytes:
        return self._channel.receive(timeout)

    def close(self) -> None:
        self._channel.close()
