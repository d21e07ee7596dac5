"""Leasing whichever of a target's devices is free first."""

import threading
from collections.abc import Sequence
from contextlib import suppress
from queue import Empty, SimpleQueue

from msgspec.structs import replace

from farm.config import DeviceSpec, Target
from farm.core.errors import DeviceFault
from farm.core.events import Listener
from farm.engine.connecting import Connector
from farm.engine.leasing import WAITING, LeasedDevice, RunContext, telling

_HEAD_START = 2.0
"""Seconds that a silent device has before the next is asked too."""


class FirstFree:
    """A device is asked once those before it are busy, dead or slow, so the rest are left alone."""

    def __init__(
        self, context: RunContext, target: Target, specs: Sequence[DeviceSpec], listener: Listener
    ) -> None:
        self._tellers = {spec.name: telling(listener, target, spec) for spec in specs}
        self._news: SimpleQueue[tuple[str, LeasedDevice | Exception | None]] = SimpleQueue()
        """None is for a device that is busy."""
        self._connectors = {spec.name: self._connector(context, target, spec) for spec in specs}

    def connect(self, *, again: bool) -> LeasedDevice:
        """Raises DeviceFault, with what was wrong with each, if none can be had."""
        unasked = list(self._connectors)
        faults: dict[str, DeviceFault] = {}
        while len(faults) < len(self._connectors):
            if unasked:
                name = unasked.pop(0)
                asking = (name, self._connectors[name], again)
                threading.Thread(target=self._ask, args=asking, daemon=True).start()
            with suppress(Empty):
                name, news = self._news.get(timeout=_HEAD_START)
                if isinstance(news, LeasedDevice):
                    self._keep_only(name)
                    return news
                if isinstance(news, DeviceFault):
                    faults[name] = news
                    self._tellers[name](f"passed over ({news.cause})", True)
                elif news:
                    raise news
        last = [*faults.values()][-1]
        reasons = (f"{name}: {fault}" for name, fault in faults.items())
        raise DeviceFault(last.cause, "\n".join(["No device could be had.", *reasons]))

    def hang_up(self) -> None:
        for connector in self._connectors.values():
            connector.hang_up()

    def _connector(self, context: RunContext, target: Target, spec: DeviceSpec) -> Connector:
        def tell(activity: str, notable: bool) -> None:
            self._tellers[spec.name](activity, notable)
            if activity.startswith(WAITING):
                self._news.put((spec.name, None))

        # A board is not restarted for someone who can do without it.
        return Connector(context, target, replace(spec, recover=None), tell)

    def _ask(self, name: str, connector: Connector, again: bool) -> None:
        try:
            self._news.put((name, connector.connect(again=again)))
        except Exception as error:
            self._news.put((name, error))

    def _keep_only(self, name: str) -> None:
        for other in self._connectors.keys() - {name}:
            self._connectors.pop(other).hang_up()
