"""What comes from Debian: Arm NN's source, and the libraries that its delegate is built against."""

import tarfile
from pathlib import Path, PurePosixPath

from farm.bundles.cache import cached_folder
from farm.core.errors import RuntimeFault
from farm.debian import Apt, Progress, link_to_usr, no_progress, unpack

RELEASE = "23.08"
TFLITE = "2.14.1"

SUITE = "sid"
"""No release of Debian has TFLite."""

LIBRARIES = (
    f"libtensorflow-lite{TFLITE}",
    "libarmnn-cpuref-backend33",
    "libarmnn-cpuacc-backend33",
)
"""What a device needs, with all that these depend on, to run the delegate."""

LIBRARY_FOLDER = "usr/lib/aarch64-linux-gnu"

_HEADERS = ("libarmnn-dev", "libflatbuffers-dev", "libgemmlowp-dev", "libtensorflow-lite-dev")
_SOURCE_SUITE = "trixie"  # A release keeps its version of Arm NN, where sid moves on.
_SOURCE_FOLDERS = ("delegate", "profiling/common", "src/armnnUtils", "third-party")


def armnn_source(progress: Progress = no_progress) -> Path:
    """The part of Arm NN's source tree that the delegate needs. Copy it before changing it."""

    def fill(folder: Path) -> None:
        with Apt(_SOURCE_SUITE, "arm64", progress, sources=True) as apt:
            tarball = apt.download_source("armnn")
            if not tarball.name.startswith(f"armnn_{RELEASE}."):
                raise RuntimeFault(
                    "debian-unavailable",
                    f"this needs Arm NN {RELEASE}, and Debian {_SOURCE_SUITE} has {tarball.name}. "
                    "FARM_DEBIAN_MIRROR can name a snapshot of Debian that still has it.",
                )
            _extract_source(tarball, folder)

    return cached_folder(f"armnn/{RELEASE}/source", fill)


def debian_root(progress: Progress = no_progress) -> Path:
    """`LIBRARIES` and their headers for arm64, laid out like `/`. It serves as qemu's `-L`."""

    def fill(folder: Path) -> None:
        with Apt(SUITE, "arm64", progress) as apt:
            # The headers' dependencies stay out, as sid's libc headers would hide the compiler's.
            unpack([*apt.download_closure(LIBRARIES), *apt.download(_HEADERS)], folder)
        link_to_usr(folder)

    return cached_folder(f"armnn/{RELEASE}/root", fill)


def _extract_source(tarball: Path, folder: Path) -> None:
    with tarfile.open(tarball) as archive:
        for member in archive:
            path = PurePosixPath(*PurePosixPath(member.name).parts[1:])
            wanted = any(map(path.is_relative_to, _SOURCE_FOLDERS)) and ".." not in path.parts
            if wanted and member.isfile() and (content := archive.extractfile(member)):
                (folder / path).parent.mkdir(parents=True, exist_ok=True)
                (folder / path).write_bytes(content.read())
