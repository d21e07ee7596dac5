"""Where a build command runs: in a container, or on this machine."""

import sys
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import NamedTuple

from msgspec import Struct

from farm.build.compilers import ask, host_compilers
from farm.build.jobs import BuildJob
from farm.core.device import Device
from farm.core.errors import RuntimeFault
from farm.targets.local import LocalDevice


class Folders(NamedTuple):
    """What a build sees of this machine. The first two are only to be read."""

    source: Path
    support: Path
    out: Path
    work: Path
    shared: Path


class Toolchain(Struct, frozen=True):
    name: str
    """For people."""
    identity: str
    """Changes whenever the compilers may have."""
    env: Mapping[str, str]
    enter: Callable[[Folders], tuple[Device, Folders]]
    """A device that sees these folders, and their paths there."""


def host_toolchain(job: BuildJob) -> Toolchain:
    if sys.platform != "linux":  # Ending all that a build started takes setsid and /proc.
        raise RuntimeFault("no-toolchain", "--no-docker needs Linux. Build in a container here.")
    cc, cxx = host_compilers(job.platform, job.spec.android_api)
    version = ask(cxx, "--version").partition("\n")[0]
    return Toolchain(
        f"none, {version}",
        f"{cxx} {version}",
        {"CC": str(cc), "CXX": str(cxx)},
        lambda folders: (LocalDevice("this machine"), folders),
    )
