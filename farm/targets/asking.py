"""A short call on a device's lease folder, which takes no lease and does not wait for the dead."""

import threading
from collections.abc import Callable
from concurrent.futures import Future
from typing import Self, TypeVar

from farm.config import DeviceSpec
from farm.core.errors import DeviceFault
from farm.targets import connect
from farm.targets.leases import Holder, Lease
from farm.targets.shell import Shell
from farm.targets.workdir import find_workdir, shared_lease_folder

ANSWER_WITHIN = 5.0
"""Seconds that a device has, where the caller can do without its answer."""

_HANGING_UP = 1.0
_Answer = TypeVar("_Answer")


class Inquiry:
    """A connection whose every step ends by a deadline, even while the transport still tries."""

    def __init__(self, spec: DeviceSpec, seconds: float = ANSWER_WITHIN) -> None:
        self._spec = spec
        self._seconds = seconds
        self._device = connect(spec)
        self._lease: Lease | None = None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        hanging_up = threading.Thread(target=self._device.close, daemon=True)
        hanging_up.start()
        hanging_up.join(_HANGING_UP)

    def ask(self, question: Callable[[Lease], _Answer]) -> _Answer:
        """The lease has been looked at. Raises DeviceFault, and is then of no further use."""
        answer: Future[_Answer] = Future()

        def work() -> None:
            try:
                answer.set_result(question(self._lease or self._reach()))
            except Exception as error:
                answer.set_exception(error)

        threading.Thread(target=work, name=self._spec.name, daemon=True).start()
        try:
            return answer.result(self._seconds)
        except TimeoutError:
            raise DeviceFault(
                "unreachable", f"{self._spec.name} did not answer within {self._seconds:g} s."
            ) from None

    def _reach(self) -> Lease:
        shell, spec = Shell(self._device), self._spec
        lease = Lease(shell, find_workdir(shell, spec), Holder("nobody"), shared_lease_folder(spec))
        lease.look()
        self._lease = lease
        return lease
