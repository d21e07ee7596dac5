"""The lab's targets."""

from collections.abc import Callable

from msgspec import Struct

from farm.build.compilers import host_platform
from farm.core.platforms import Platform
from farm.demo.toolchains import provide_tools

BUNDLE_PATH = "builds/{platform}/tflite-{tflite}"


class DemoTarget(Struct, frozen=True):
    name: str
    platform: Platform
    backends: tuple[str, ...]
    launcher: tuple[str, ...]


def find_targets(progress: Callable[[str], None]) -> list[DemoTarget]:
    """The desktop, and each board that can be built for and emulated here."""
    targets = []
    for name, platform, backends in [
        ("desktop", host_platform(), ("CpuRef",)),
        ("rpi4", Platform.LINUX_AARCH64, ("CpuRef", "CpuAcc")),
        ("rpi2", Platform.LINUX_ARMV7, ("CpuRef", "CpuAcc")),
    ]:
        if (launcher := provide_tools(platform, progress)) is not None:
            targets.append(DemoTarget(name, platform, backends, launcher))
        else:
            progress(
                f"Leaving out {name}, the armv7 board. On Debian or Ubuntu it needs the packages "
                "g++-arm-linux-gnueabihf and qemu-user-static."
            )
    return targets
