"""Finding a compiler and an emulator for a platform: the host's, or else conda-forge's."""

import os
import shutil
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory

from farm.bundles.cache import cached_folder, user_cache
from farm.core.errors import RuntimeFault
from farm.core.platforms import Platform, parse_platform
from farm.models.conda import SUBDIRS, install_conda_packages
from farm.models.tools import run_tool


@dataclass(frozen=True, slots=True)
class Toolchain:
    cc: Path
    cxx: Path
    launcher: tuple[str, ...]
    """What goes before a program that it built, to run that on the host."""


@dataclass(frozen=True, slots=True)
class _CrossTools:
    triplet: str
    qemu: str
    cpu: str
    """A real board's core, so that an instruction which that lacks fails here too."""
    loader: str


_CROSS_TOOLS = {
    Platform.LINUX_AARCH64: _CrossTools(
        "aarch64-linux-gnu", "qemu-aarch64", "cortex-a72", "ld-linux-aarch64.so.1"
    ),
    Platform.LINUX_ARMV7: _CrossTools(
        "arm-linux-gnueabihf", "qemu-arm", "cortex-a7", "ld-linux-armhf.so.3"
    ),
}


def host_platform() -> Platform:
    system = os.uname()
    name = f"{system.sysname}-{system.machine}"
    try:
        if (platform := parse_platform(name)) in SUBDIRS:
            return platform
    except ValueError:
        pass
    raise RuntimeFault("no-toolchain", f"this needs Linux on x86-64 or aarch64, not {name}")


def find_toolchain(platform: Platform, progress: Callable[[str], None]) -> Toolchain | None:
    """None where neither the host nor conda-forge has the tools, which can be so for armv7."""
    if platform is host_platform():
        cxx = _host_compiler("g++") or _conda_compiler(platform, progress)
        return Toolchain(_c_compiler(cxx), cxx, ())
    if not (tools := _CROSS_TOOLS.get(platform)):
        return None

    cross_cxx = _host_compiler(f"{tools.triplet}-g++")
    qemu = _on_path(f"{tools.qemu}-static") or _on_path(tools.qemu)
    if platform in SUBDIRS:
        cross_cxx = cross_cxx or _conda_compiler(platform, progress)
        qemu = qemu or _conda_qemu(platform, progress)
    if not (cross_cxx and qemu):
        return None
    launcher = (str(qemu), "-cpu", tools.cpu, "-L", str(_sysroot(cross_cxx, tools.loader)))
    return Toolchain(_c_compiler(cross_cxx), cross_cxx, launcher)


def doctest_header(progress: Callable[[str], None]) -> Path:
    def fill(folder: Path) -> None:
        progress("Fetching doctest")
        with TemporaryDirectory(dir=folder) as prefix:
            # Only the header is kept, so any platform's package will do.
            install_conda_packages(["doctest 2.*"], Platform.LINUX_X86_64, Path(prefix))
            shutil.copy(Path(prefix, "include/doctest/doctest.h"), folder)

    return cached_folder("tools/doctest", fill) / "doctest.h"


def _on_path(name: str) -> Path | None:
    found = shutil.which(name)
    return Path(found).absolute() if found else None


def _host_compiler(name: str) -> Path | None:
    cxx = _on_path(name)
    # Some distributions package the static C++ library apart. Without it, gcc echoes the name.
    return cxx if cxx and Path(_ask(cxx, "-print-file-name=libstdc++.a")).is_absolute() else None


def _conda_compiler(platform: Platform, progress: Callable[[str], None]) -> Path:
    programs = _conda_tools(f"gxx_impl_{SUBDIRS[platform]}", progress)
    return programs / f"{platform.arch}-conda-linux-gnu-g++"


def _conda_qemu(platform: Platform, progress: Callable[[str], None]) -> Path:
    name = f"qemu-execve-{platform.arch}"
    return _conda_tools(name, progress) / name


def _conda_tools(package: str, progress: Callable[[str], None]) -> Path:
    host = host_platform()
    key = f"tools/{host}/{package}"

    def fill(folder: Path) -> None:
        progress(f"Fetching {package} from conda-forge, as this machine has nothing like it")
        install_conda_packages([package], host, folder, final_prefix=user_cache() / key)

    return cached_folder(key, fill) / "bin"


def _c_compiler(cxx: Path) -> Path:
    return cxx.with_name(cxx.name.replace("g++", "gcc"))


def _sysroot(cxx: Path, loader: str) -> Path:
    """The folder above the lib/ that holds the platform's loader and C library."""
    # Debian's cross compilers give `/` for -print-sysroot.
    return Path(_ask(cxx, f"-print-file-name={loader}")).parent.resolve().parent


def _ask(cxx: Path, option: str) -> str:
    return run_tool([cxx, option], purpose=f"use {cxx}", cause="no-toolchain", timeout=60).strip()
