"""A Python with NumPy for armv7, for which neither conda-forge nor PyPI builds them."""

import shutil
from collections.abc import Callable
from pathlib import Path

from farm.core.errors import RuntimeFault
from farm.debian import Apt, unpack
from farm.tools import ToolFailed

_SUITES = {"3.9": "bullseye", "3.11": "bookworm"}
# These stay the device's. An old C++ library from here would hide the one that a delegate needs.
_OF_THE_SYSTEM = ("libc6_", "libgcc-s1_", "libstdc++6_")


def install_debian_python(version: str, root: Path, progress: Callable[[str], None]) -> Path:
    """Unpack it below `root`, and give its prefix, in whose `lib` every library then is."""
    try:
        with Apt(_SUITES[version], "armhf", progress) as apt:
            archives = apt.download_closure([f"python{version}", "python3-numpy"])
            unpack((each for each in archives if not each.name.startswith(_OF_THE_SYSTEM)), root)
    except RuntimeFault as fault:
        cause = "download-failed" if isinstance(fault, ToolFailed) else "no-runtime"
        raise RuntimeFault(cause, f"Python for linux-armv7 comes from Debian: {fault}") from fault

    libraries = root / "usr/lib"
    (libraries / "python3/dist-packages/numpy").rename(libraries / f"python{version}/numpy")
    for library in list(root.glob("**/arm-linux-gnueabihf/**/lib*.so.*")):
        if library.is_file() and library.resolve().is_relative_to(root.resolve()):
            shutil.copy(library, libraries)
    return root / "usr"
