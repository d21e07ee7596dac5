"""Debian packages, unpacked into the cache: installing a server would also enable its service."""

import platform
import re
from collections.abc import Sequence
from pathlib import Path

from farm.core.errors import RuntimeFault
from farm.debian import Apt, host_architecture, unpack
from tests.lab.host import Unavailable, cached

MULTIARCH = "x86_64-linux-gnu"

# These must match the host's dynamic loader, so they are never unpacked.
_HOST_RUNTIME = {"libc6", "libgcc-s1", "libstdc++6"}
_BACKPORTED = {"bookworm": {"adbd"}}


def unpacked(*packages: str) -> Path:
    """A folder laid out like `/` that holds these packages and the libraries they depend on."""
    release = platform.freedesktop_os_release().get("VERSION_CODENAME", "unknown")
    try:
        return cached(
            f"debian/{release}-{'-'.join(packages)}",
            lambda folder: _unpack(packages, release, folder),
        )
    except RuntimeFault as error:
        raise Unavailable(f"cannot download {', '.join(packages)}: {error}") from error


def mirror(release: str) -> str:
    """The one that apt is set to use."""
    with Apt(release, host_architecture()) as apt:
        return apt.mirror


def library_path(root: Path) -> str:
    """The LD_LIBRARY_PATH for programs unpacked at `root`."""
    folders = (f"usr/lib/{MULTIARCH}/android", f"usr/lib/{MULTIARCH}", f"lib/{MULTIARCH}")
    return ":".join(str(root / folder) for folder in folders)


def _unpack(packages: Sequence[str], release: str, folder: Path) -> None:
    backports = bool(_BACKPORTED.get(release, set()).intersection(packages))
    with Apt(release, host_architecture(), backports=backports) as apt:
        unpack(apt.download(_with_libraries(apt, packages)), folder)


def _with_libraries(apt: Apt, packages: Sequence[str]) -> list[str]:
    found: set[str] = set()
    new = set(packages)
    while new:
        found |= new
        libraries = {name for name in apt.dependencies(new) if re.match("(android-)?z?lib", name)}
        new = libraries - found - _HOST_RUNTIME
    return sorted(found)
