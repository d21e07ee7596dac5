"""Starting all that a server needs to take runs, and ending it again."""

from collections.abc import Callable, Collection, Iterator
from contextlib import AbstractContextManager, contextmanager
from pathlib import Path

from filelock import FileLock, Timeout
from starlette.applications import Starlette

from farm.config import load_config
from farm.config.schema import KeepSection
from farm.core.errors import UsageError
from farm.server.hub.app import create_hub_app
from farm.server.hub.hub import Hub
from farm.server.sources import Sources
from farm.server.temporal import Workflows, open_temporal, temporal_routes
from farm.store import Store
from farm.store.errors import explained
from farm.store.folder import FILE_NAME


@contextmanager
def taking_runs(
    sources: Sources,
    hosts: Collection[str] | None,
    temporal_address: str | None,
    tell: Callable[[str], None],
) -> Iterator[Starlette]:
    config = load_config(sources.config_file) if sources.config_file else None
    hub = Hub(sources, config.keep_run_days if config else KeepSection().run_days)
    # A store that cannot be used is an error now, and not when the first run comes.
    with Store(sources.state_dir) as store, store.orders("write"):
        pass
    with (
        _only_server(sources.state_dir),
        open_temporal(sources.state_dir, temporal_address, tell) as temporal,
        Workflows(temporal, hub) as workflows,
    ):
        yield create_hub_app(hub, workflows, hosts=hosts, routes=temporal_routes(temporal))


def _only_server(state_dir: Path) -> AbstractContextManager[object]:
    lock = FileLock(state_dir / "server.lock", timeout=0)
    with explained(state_dir / FILE_NAME):
        try:
            return lock.acquire()
        except Timeout:
            raise UsageError(
                f"Another `farm serve --workers` is using {state_dir}. "
                "End it, or choose another state folder with --state."
            ) from None
