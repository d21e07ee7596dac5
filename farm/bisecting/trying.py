"""Running the selection on any bundle. Nothing is stored, and no series hears of it."""

import time
from collections.abc import Generator
from pathlib import Path

from msgspec import Struct
from msgspec.structs import replace

from farm.bisecting.observations import Focus, Observation
from farm.config import CaseSettings, Config
from farm.config.overrides import Override, Scope
from farm.core.errors import DeviceFault
from farm.core.events import Event, Heartbeat, Listener
from farm.core.selection import Selection
from farm.engine import Request, make_request
from farm.engine.execution import Repeater
from farm.engine.request import Pick

TRIES_OF_A_DEVICE = 3
_SECONDS_BETWEEN_TRIES = 5.0

_VERDICT_ALONE = Override(
    Scope(), ("retries", "locate", "timing"), CaseSettings(0, retries=0, locate=0, timing=0)
)
"""A retry would hide a flaky failure, and the rest only costs time."""


class Trials(Struct, frozen=True):
    config: Config
    selection: Selection
    state_dir: Path
    wait: float
    listener: Listener

    def request(self, bundle: Path) -> Request:
        folder = bundle.absolute()  # Braces in a pattern would be taken for placeholders.
        config = replace(
            self.config,
            targets=tuple(each.with_bundle_at(folder, ".") for each in self.config.targets),
            backtraces=0,
            overrides=(*self.config.overrides, _VERDICT_ALONE),
            criteria=replace(self.config.criteria, expectations=(), baseline=None),
        )
        request = make_request(config, self.selection)
        return replace(request, state_dir=self.state_dir, wait=self.wait)

    def observe(self, bundle: Path, focus: Focus = None) -> Generator[Observation, None, None]:
        """One run after another on the same connections. Raises DeviceFault if none can be made."""
        picks = tuple(Pick(*each, required=False) for each in focus) if focus else None
        with Repeater(replace(self.request(bundle), picks=picks), "farm bisect") as repeater:
            losses = 0
            while True:
                observation = self._run(repeater)
                if not (problem := observation.device_problem):
                    losses = 0
                    yield observation
                elif (losses := losses + 1) == TRIES_OF_A_DEVICE:
                    raise DeviceFault(problem.cause, problem.message)
                else:
                    time.sleep(_SECONDS_BETWEEN_TRIES)

    def _run(self, repeater: Repeater) -> Observation:
        events = []

        def emit(event: Event) -> None:
            if not isinstance(event, Heartbeat):
                events.append(event)
            self.listener(event)

        repeater.execute(emit)
        return Observation.of(events, self.config.criteria.fail_on)
