"""Keeping each package in the user's cache, and putting it within reach.

Each function raises RuntimeFault: `download-failed`, or `host-unsupported` where the package has no
build for this machine.
"""

import os
import sys
from importlib.machinery import EXTENSION_SUFFIXES
from importlib.util import find_spec
from pathlib import Path

from farm.bundles.cache import cached_folder
from farm.core.errors import RuntimeFault
from farm.fetching.pins import Package, pinned_version

NUMPY = Package(
    "numpy",
    purpose="work with models",
    unwanted=r".*/tests/.*",
    remedy="`pip install numpy` takes it from piwheels or compiles it.",
)
SCHEMA = Package(
    "ai-edge-litert",
    purpose="read .tflite files",
    wanted=r"ai_edge_litert/schema_py_generated\.py",
    # The one file is plain Python, so this wheel also serves the machines that have none.
    for_platform="manylinux_2_27_x86_64",
)
RATTLER = Package("py-rattler", purpose="download from conda-forge")
UV = Package("uv", purpose="download TFLite", wanted=r".*/scripts/uv")

_OLDEST_NUMPY = (1, 26)


def provide_model_libraries() -> None:
    """Call it before importing a module that needs NumPy or TFLite's schema.

    Those that are installed are used, so the extra `models` makes do without a network.
    """
    for module, package in (("numpy", NUMPY), ("ai_edge_litert", SCHEMA)):
        if not find_spec(module):
            sys.path.append(str(_provide(package)))

    from numpy import __version__ as version

    if tuple(map(int, version.split(".")[:2])) < _OLDEST_NUMPY:
        raise RuntimeFault(
            "host-unsupported",
            f"models need NumPy 1.26 or later, and {sys.executable} has {version}. "
            "Run `pip install --upgrade numpy`.",
        )


def provide_rattler() -> None:
    """Call it before importing `rattler`. An installed one may have another interface."""
    folder = str(_provide(RATTLER))
    if folder not in sys.path:
        sys.path.insert(0, folder)


def provide_uv() -> Path:
    return next(_provide(UV).glob("*/scripts/uv"))


def _provide(package: Package) -> Path:
    def fill(folder: Path) -> None:
        from farm.fetching.downloading import fetch  # Slow to import, and seldom needed.

        fetch(package, folder)

    # Machines and Pythons of several kinds may share a home folder.
    python = f"{os.uname().machine}{EXTENSION_SUFFIXES[0].removesuffix('.so')}"
    return cached_folder(f"packages/{python}/{package.name}-{pinned_version(package)}", fill)
