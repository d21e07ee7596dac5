"""A Python that runs from any folder and needs little but glibc, cut down to what a runner uses."""

import shutil
from collections.abc import Callable
from pathlib import Path
from tempfile import TemporaryDirectory

from farm.bundles.cache import cached_folder
from farm.core.platforms import Platform
from farm.models.runtimes.bytecode import replace_sources_with_bytecode
from farm.models.runtimes.conda import SUBDIRS, conda_host, install_conda_packages
from farm.models.runtimes.debian_python import install_debian_python
from farm.models.runtimes.linking import libraries_needed
from farm.models.runtimes.wheels import prune_wheels

EXECUTABLE = "bin/python"
CACHE = "runtimes-2"
"""The number goes up with each change to what a runtime holds, so that none is reused."""

_UNUSED = shutil.ignore_patterns(
    *("__pycache__", "config-*", "site-packages", "test", "tests", "_test*"),
    *("distutils", "ensurepip", "lib2to3", "pydoc_data", "venv"),
    *("idlelib", "tkinter", "turtle*", "_tkinter.*", "curses", "_curses*", "readline.*"),
    # OpenSSL, SQLite and their like are most of the weight. hashlib has its own fallbacks.
    *("_ssl.*", "_hashlib.*", "sqlite3", "_sqlite3.*", "nis.*", "_crypt.*", "_codecs_*"),
    *("_dbm.*", "sitecustomize.py"),  # Debian's, of which the second is a link into /etc.
)


def provide_python(version: str, platform: Platform, progress: Callable[[str], None]) -> Path:
    """The folder of that Python, shared by every TFLite version that runs on it."""

    def fill(folder: Path) -> None:
        progress(f"Fetching Python {version} for {platform}")
        with TemporaryDirectory(dir=folder) as scratch:
            if platform in SUBDIRS:
                _take_from_conda(version, platform, Path(scratch), folder)
            else:
                prefix = install_debian_python(version, Path(scratch), progress)
                prune_wheels(prefix / f"lib/python{version}")
                _copy_essentials(prefix, version, folder)
        if platform is conda_host():
            replace_sources_with_bytecode(folder, folder / EXECUTABLE)
        else:
            compile_modules(folder, version, progress)

    return cached_folder(f"{CACHE}/{platform}/python-{version}", fill)


def compile_modules(folder: Path, version: str, progress: Callable[[str], None]) -> None:
    """A host that can run none of farm's Pythons leaves it to the device."""
    if host := conda_host():
        replace_sources_with_bytecode(folder, provide_python(version, host, progress) / EXECUTABLE)


def _take_from_conda(version: str, platform: Platform, whole: Path, folder: Path) -> None:
    install_conda_packages(
        [f"python {version}.*", "libstdcxx"],
        platform,
        whole,
        # Python finds its library beside itself. A fixed prefix makes every copy equal.
        final_prefix=Path("/nonexistent"),
    )
    # The wheels expect a C++ library from the system, and a bare board may have none.
    _copy_essentials(whole, version, folder, whole / "lib/libstdc++.so.6")


def _copy_essentials(whole: Path, version: str, folder: Path, *libraries: Path) -> None:
    executable = folder / EXECUTABLE
    executable.parent.mkdir()
    shutil.copy(whole / f"bin/python{version}", executable)

    stdlib = f"lib/python{version}"
    shutil.copytree(whole / stdlib, folder / stdlib, ignore=_UNUSED)

    binaries = [executable, *libraries, *(folder / stdlib).rglob("*.so")]
    for library in {*libraries, *libraries_needed(binaries, whole.glob("lib/*.so*"))}:
        shutil.copy(library, folder / "lib")
