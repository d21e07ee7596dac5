"""The lab's targets, and the farm.yaml that describes them."""

import json
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from farm.core.platforms import Platform
from farm.demo.toolchains import Toolchain, find_toolchain, host_platform

BUNDLE_PATH = "builds/{platform}/tflite-{tflite}"

_HEAD = """\
# A lab made by `farm demo`. Edit it freely: the demo keeps your changes.
#
# The TFLite versions are real. The library under test, in example/, is an example and not Arm NN.
# Some cases fail, because these versions of TFLite really do differ. Try:
#
#   farm run --target rpi4 --suite '*CpuAcc*'
#   farm run --case 'Prod*'

tflite: [{versions}]
timeout: 60s

bundle:
  path: {bundle_path}

# Every target is this machine. For a real board, replace `launcher` with its `host`, and set
# `transport: ssh`.
targets:
"""


@dataclass(frozen=True, slots=True)
class DemoTarget:
    name: str
    platform: Platform
    backends: tuple[str, ...]
    toolchain: Toolchain


def find_targets(progress: Callable[[str], None]) -> list[DemoTarget]:
    """The desktop, and each board that can be built for and emulated here."""
    targets = []
    for name, platform, backends in [
        ("desktop", host_platform(), ("CpuRef",)),
        ("rpi4", Platform.LINUX_AARCH64, ("CpuRef", "CpuAcc")),
        ("rpi2", Platform.LINUX_ARMV7, ("CpuRef", "CpuAcc")),
    ]:
        if toolchain := find_toolchain(platform, progress):
            targets.append(DemoTarget(name, platform, backends, toolchain))
        else:
            progress(
                f"Leaving out {name}, the armv7 board. On Debian or Ubuntu it needs the packages "
                "g++-arm-linux-gnueabihf and qemu-user-static."
            )
    return targets


def render_config(targets: Sequence[DemoTarget], versions: Sequence[str]) -> str:
    head = _HEAD.format(versions=", ".join(versions), bundle_path=BUNDLE_PATH)
    return head + "\n".join(map(_render_target, targets))


def _render_target(target: DemoTarget) -> str:
    lines = [
        f"  {target.name}:",
        "    transport: local",
        f"    platform: {target.platform}",
        f"    backends: [{', '.join(target.backends)}]",
        f"    workdir: .farm/devices/{target.name}",
    ]
    if launcher := target.toolchain.launcher:
        lines.append(f"    launcher: {json.dumps(launcher, ensure_ascii=False)}")  # JSON is YAML.
    return "".join(f"{line}\n" for line in lines)
