"""The models of one target and version, where this host lacks the libraries that read them."""

from collections.abc import Callable, Sequence
from typing import NoReturn

from msgspec import Struct

from farm.bundles import Bundle
from farm.config import Config, Target
from farm.core.cells import Case, Cell
from farm.core.errors import Fault
from farm.engine.leasing import LeasedDevice
from farm.engine.work import Contents
from farm.targets.shell import Shell


class UnreadModels(Struct, frozen=True, eq=False):
    """A workload whose cases are all `not_run`. The run's test binaries go on without it."""

    config: Config
    target: Target
    tflite: str
    cells: Sequence[Cell]
    cases: Sequence[Case]
    fault: Fault
    bundle: Callable[[], Bundle] | None = None

    def __str__(self) -> str:
        return f"models ({', '.join(case.name for case in self.cases)})"

    @property
    def foreknown(self) -> Contents:
        return Contents(dict.fromkeys(self.cells, self.cases))

    def skip_reason(self, cell: Cell) -> str | None:
        reasons = [self.config.settings(cell, case).skip for case in self.cases]
        return reasons[0] if all(reasons) else None

    def check(self) -> NoReturn:
        raise self.fault

    def examine(self, shell: Shell, progress: Callable[[str], None] = print) -> Sequence[Fault]:
        return [self.fault]

    def install(self, device: LeasedDevice, shell: Shell) -> NoReturn:
        raise self.fault
