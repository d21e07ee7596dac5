"""Unpacking wheels for another Python and another CPU, with uv."""

import re
import shutil
import sys
from collections.abc import Sequence
from pathlib import Path
from tempfile import TemporaryDirectory

from farm.core.errors import RuntimeFault
from farm.core.platforms import Platform
from farm.fetching import provide_uv
from farm.fetching.indexes import uv_environment
from farm.tools import ToolFailed, run_tool

_DEADLINE = 1800
# The newest glibc that any of the wheels asks for: tflite-runtime 2.14 on aarch64.
_MANYLINUX = "manylinux_2_34"
# uv also says "No solution" when it got no list of versions at all.
_INDEX_TROUBLE = re.compile(r"not found in the (package registry|cache)|could not be queried")


class NoSuchWheel(RuntimeFault):
    """The index answered, and has no such wheel for that Python and platform."""


def install_wheels(
    requirements: Sequence[str],
    python: str,
    platform: Platform,
    folder: Path,
    *,
    dependencies: bool = True,
) -> None:
    uv, env = provide_uv(), uv_environment()
    wanted = f"{' '.join(requirements)} for {platform}"
    if platform is Platform.LINUX_ARMV7:
        # uv has no name for it, but goes by the platform that the host's Python reports.
        choice = []
        env["_PYTHON_HOST_PLATFORM"] = "linux-armv7l"
    else:
        choice = [f"--python-platform={platform.arch}-{_MANYLINUX}"]
    # A cache of its own, since TensorFlow would leave a gigabyte in the user's.
    with TemporaryDirectory(dir=folder) as cache:
        command: list[str | Path] = [
            *(uv, "pip", "install", "--quiet", "--color=never", "--only-binary=:all:"),
            *(f"--target={folder}", f"--cache-dir={cache}", "--link-mode=hardlink"),
            *(f"--python={sys.executable}", "--no-python-downloads", f"--python-version={python}"),
            *choice,
            *([] if dependencies else ["--no-deps"]),
            *requirements,
        ]
        try:
            run_tool(
                command,
                purpose=f"download {wanted}",
                cause="download-failed",
                timeout=_DEADLINE,
                cwd=folder,  # Away from the settings of whatever project the user is in.
                env=env,
            )
        except ToolFailed as error:
            said = " ".join(error.output.split())
            if "No solution found" in said and not _INDEX_TROUBLE.search(said):
                raise NoSuchWheel("no-runtime", f"there is no wheel of {wanted}") from error
            raise RuntimeFault(
                error.cause,
                f"{error}\nCheck the network, the proxy and the free disk space, then try again. "
                "UV_DEFAULT_INDEX names a mirror.",
            ) from error


def prune_wheels(folder: Path) -> None:
    """Drop tests, headers, and the scripts, which name the host's Python."""
    for pattern in ("bin", "numpy/**/tests", "numpy/**/include", "numpy/distutils", "numpy/f2py"):
        for unused in list(folder.glob(pattern)):
            shutil.rmtree(unused)
    for pattern in (".lock", "**/*.pyi", "**/*.a", "*.dist-info/RECORD"):
        for unused in list(folder.glob(pattern)):
            unused.unlink()
