"""A run as it travels between hosts: what is tested and how it is judged, and no more.

An order has no way to say how a device is reached. Its files are named by their SHA-256. The few
paths in it are the client's, for messages, and no other host opens them.
"""

from collections.abc import Iterator

from msgspec import Struct
from msgspec.structs import replace

from farm.bundles.received import Listed, ListedFile
from farm.config import Tolerance
from farm.config.overrides import Override
from farm.core.cells import Cell
from farm.core.criteria import Criteria
from farm.core.platforms import Platform
from farm.core.results import Result
from farm.core.selection import Selection
from farm.core.speed import EarlierSpeeds
from farm.engine.request import Durations, Pick
from farm.lab.protocol import encode


class _Part(Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    """A field from a later farm is refused, since to ignore it would test something else."""


class Settings(_Part, frozen=True, kw_only=True):
    """The fields of a Config that travel as they are."""

    tflite: tuple[str, ...]
    axes: tuple[tuple[str, tuple[str, ...]], ...]
    timeout: float
    retries: int
    delegate: str
    delegate_options: tuple[tuple[str, str], ...]
    delegate_takes_backends: bool
    tolerance: Tolerance | None
    locate: float
    timing: float
    backtraces: int
    backend_subcases: bool
    overrides: tuple[Override, ...]


class OrderedTarget(_Part, frozen=True, kw_only=True):
    name: str
    worker: str | None
    """None for one that has no cells. It is there since its backends tell whose a case is."""
    platform: Platform
    backends: tuple[str, ...]
    tflite: tuple[str, ...]
    tests: tuple[str, ...] | None = None
    """None if it has no bundle."""
    env: tuple[tuple[str, str], ...] = ()
    runtime: str | None = None
    uses_bundled_tflite: bool = True


class OrderedBundle(_Part, frozen=True, kw_only=True):
    columns: tuple[Cell, ...]
    """The `common` cell of each target, version and variant that tests it."""
    origin: str
    """Its path on the client."""
    entries: tuple[Listed, ...] = ()
    fault: tuple[str, str] | None = None
    """The cause and the message, if it failed to build or could not be read."""


class ModelFile(_Part, frozen=True, kw_only=True):
    name: str
    """Its suffix may tell its format."""
    digest: str
    size: int


class OrderedModel(_Part, frozen=True, kw_only=True):
    name: str
    manifest: ModelFile | None = None
    files: tuple[ModelFile, ...] = ()
    """The .tflite file, then each other file that the manifest names, in its order."""
    refusal: str | None = None
    """Why it could not be read."""

    @property
    def all_files(self) -> tuple[ModelFile, ...]:
        return (*self.files, self.manifest) if self.manifest else self.files


class Order(_Part, frozen=True, kw_only=True):
    """What it has in common with a Request means the same."""

    config_name: str
    """Whose history the run belongs to."""
    selection: Selection
    cells: tuple[Cell, ...]
    criteria: Criteria
    """Complete, as they are to be stored."""
    settings: Settings
    targets: tuple[OrderedTarget, ...]
    bundles: tuple[OrderedBundle, ...]
    models: tuple[OrderedModel, ...]
    """The selected ones. Every share has them all, so that all report the same fingerprint."""
    picks: tuple[Pick, ...] | None
    earlier: tuple[Result, ...]
    durations: tuple[Durations, ...]
    earlier_speeds: tuple[EarlierSpeeds, ...]
    only_lists: bool
    revision: str | None
    run_id: str | None
    wait: float
    deadline: float | None

    @property
    def model_names(self) -> list[str]:
        return [model.name for model in self.models]

    @property
    def workers(self) -> list[str]:
        """Those that have a share."""
        busy = {cell.target for cell in self.cells}
        named = (target.worker for target in self.targets if target.name in busy)
        return list(dict.fromkeys(filter(None, named)))

    def cells_of(self, worker: str) -> tuple[Cell, ...]:
        """`--failed` may ask for a target that is gone. The first worker reports that."""
        owners = {target.name: target.worker for target in self.targets}
        first = next(iter(self.workers), None)
        return tuple(cell for cell in self.cells if owners.get(cell.target, first) == worker)

    @property
    def files(self) -> dict[str, int]:
        """By its SHA-256, the size of each file that it needs."""
        return {file.digest: file.size for file in self.listed_files()}

    def listed_files(self) -> Iterator[ListedFile | ModelFile]:
        for bundle in self.bundles:
            yield from (entry for entry in bundle.entries if isinstance(entry, ListedFile))
        for model in self.models:
            yield from model.all_files


def share_of(order: Order, worker: str) -> Order:
    """One worker's cells, with only the bundles, the settings and the past that are theirs."""
    targets = tuple(each if each.worker == worker else idle(each) for each in order.targets)
    return replace(with_cells(order, order.cells_of(worker)), targets=targets)


def with_cells(order: Order, cells: tuple[Cell, ...]) -> Order:
    """Without what only its other cells need."""
    ours, columns = set(cells), {cell.common for cell in cells}
    bundles = (
        replace(bundle, columns=its)
        for bundle in order.bundles
        if (its := tuple(filter(columns.__contains__, bundle.columns)))
    )
    return replace(
        order,
        cells=cells,
        bundles=tuple(bundles),
        picks=order.picks and tuple(each for each in order.picks if each.cell in ours),
        earlier=tuple(each for each in order.earlier if each.cell in ours),
        durations=tuple(each for each in order.durations if each.cell in ours),
        earlier_speeds=tuple(each for each in order.earlier_speeds if each.cell in ours),
    )


def idle(target: OrderedTarget) -> OrderedTarget:
    return replace(target, worker=None, tests=None, env=(), runtime=None)


def order_to_json(order: Order) -> str:
    return encode(order).decode()
