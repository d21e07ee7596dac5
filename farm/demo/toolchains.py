"""What the demo needs besides TFLite: compilers, emulators and doctest."""

import shutil
from collections.abc import Callable
from pathlib import Path
from tempfile import TemporaryDirectory

from msgspec import Struct

from farm.build.compilers import ask, conda_tools, full_gxx, host_platform, on_path
from farm.bundles.cache import cached_folder
from farm.core.platforms import Platform
from farm.models.runtimes.conda import SUBDIRS, install_conda_packages


class _Emulator(Struct, frozen=True):
    qemu: str
    cpu: str
    """A real board's core, so that an instruction which that lacks fails here too."""
    loader: str


_EMULATORS = {
    Platform.LINUX_AARCH64: _Emulator("qemu-aarch64", "cortex-a72", "ld-linux-aarch64.so.1"),
    Platform.LINUX_ARMV7: _Emulator("qemu-arm", "cortex-a7", "ld-linux-armhf.so.3"),
}


def provide_tools(platform: Platform, progress: Callable[[str], None]) -> tuple[str, ...] | None:
    """See that there is a compiler, and give the launcher that runs its programs here.

    None where neither the host nor conda-forge has the tools, which can be so for armv7.
    """
    cxx = full_gxx(platform, progress)
    if platform is host_platform():
        return ()
    emulator = _EMULATORS[platform]
    qemu = on_path(f"{emulator.qemu}-static") or on_path(emulator.qemu)
    if not qemu and platform in SUBDIRS:
        name = f"qemu-execve-{platform.arch}"
        programs = conda_tools(name, progress)
        qemu = programs and programs / name
    if not (cxx and qemu):
        return None
    # Debian's cross compilers give `/` for -print-sysroot.
    sysroot = Path(ask(cxx, f"-print-file-name={emulator.loader}")).parent.resolve().parent
    return (str(qemu), "-cpu", emulator.cpu, "-L", str(sysroot))


def doctest_header(progress: Callable[[str], None]) -> Path:
    def fill(folder: Path) -> None:
        progress("Fetching doctest")
        with TemporaryDirectory(dir=folder) as prefix:
            # Only the header is kept, so any platform's package will do.
            install_conda_packages(["doctest 2.*"], Platform.LINUX_X86_64, Path(prefix))
            shutil.copy(Path(prefix, "include/doctest/doctest.h"), folder)

    return cached_folder("tools/doctest", fill) / "doctest.h"
