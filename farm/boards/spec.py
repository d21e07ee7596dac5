"""What a board is made of."""

from typing import Literal

from msgspec import Struct

Architecture = Literal["arm64", "armhf"]

BASE_SUITE = "bookworm"
"""Where the kernel and the emulator come from, whatever the board's own suite."""
GUEST_ADDRESS = "10.0.2.15"
USER = "pi"
NETWORK_IS_UP = "The network is up."
"""What a board prints on its console."""


class BoardSpec(Struct, frozen=True, kw_only=True):
    architecture: Architecture
    cpu: str | None = None
    """qemu's name for it. By default a Raspberry Pi's: cortex-a72, or cortex-a7 for armhf."""
    cores: int = 1
    megabytes: int = 256
    """Its memory, which also holds every file outside /var/tmp."""
    suite: str = BASE_SUITE
    packages: tuple[str, ...] = ()
    """From `suite`, besides busybox, dropbear and libstdc++."""
    reboots_after_panic: bool = True
    idle_seconds: float = 30
    """How long it stays on while nothing uses it."""
