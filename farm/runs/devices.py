"""The lab's devices as they are now, with what the stored runs say of them."""

from collections.abc import Sequence
from pathlib import Path

from msgspec.structs import replace

from farm.config import Config, Target
from farm.core.availability import DeviceStatus
from farm.engine.sharing import ask_devices
from farm.store import Store

RECENT_DAYS = 14


def device_statuses(
    config: Config,
    state_dir: Path,
    targets: Sequence[Target] | None = None,
    *,
    settle: bool = False,
) -> list[DeviceStatus]:
    """It takes no lease, and a few seconds at most. Only with `settle` does it write anything."""
    with Store(state_dir, config=config.name_in(state_dir), read_only=True) as store:
        losses = store.losses(RECENT_DAYS)
    statuses = ask_devices(config.targets if targets is None else targets, state_dir, settle=settle)
    return [replace(it, losses=tuple(losses.get((it.target, it.name), ()))) for it in statuses]
