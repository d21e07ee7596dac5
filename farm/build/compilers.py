"""This machine's compilers for a platform."""

import os
import shutil
from collections.abc import Callable
from pathlib import Path

from farm.bundles.cache import cached_folder, user_cache
from farm.core.errors import RuntimeFault
from farm.core.platforms import Platform, canonical_arch
from farm.models.running.native_runner import find_ndk_compiler
from farm.models.runtimes.conda import SUBDIRS, conda_host, install_conda_packages
from farm.tools import run_tool


def host_platform() -> Platform:
    """For work that runs conda-forge's programs on this machine."""
    if platform := conda_host():
        return platform
    system = os.uname()
    raise RuntimeFault(
        "no-toolchain",
        "this needs Linux with glibc on x86-64 or aarch64, "
        f"which this machine ({system.sysname} on {system.machine}) is not.",
    )


def host_compilers(platform: Platform, android_api: int) -> tuple[Path, Path]:
    if platform.os == "android":
        if cc := find_ndk_compiler(platform.compilers(android_api).c):
            return Path(cc), Path(f"{cc}++")
        raise RuntimeFault("no-toolchain", f"{platform} needs an NDK. Set ANDROID_NDK_HOME.")
    if cxx := full_gxx(platform) or _installed_gxx(platform):
        return cxx.with_name(cxx.name.replace("g++", "gcc")), cxx
    name = platform.compilers().cxx
    raise RuntimeFault("no-toolchain", f"{platform} needs {name} on the PATH. Install it.")


def full_gxx(platform: Platform, fetching: Callable[[str], None] | None = None) -> Path | None:
    """One with a static C++ library: the host's, or conda-forge's, which `fetching` may fetch."""
    cxx = _installed_gxx(platform)
    # Some distributions package that library apart. Without it, gcc echoes the name.
    if cxx and Path(ask(cxx, "-print-file-name=libstdc++.a")).is_absolute():
        return cxx
    if platform not in SUBDIRS or not (fetching or conda_host()):
        return None
    programs = conda_tools(f"gxx_impl_{SUBDIRS[platform]}", fetching)
    return programs and programs / f"{platform.arch}-conda-linux-gnu-g++"


def conda_tools(package: str, fetching: Callable[[str], None] | None) -> Path | None:
    """The folder of a package's programs. Without `fetching`, only if the cache has it."""
    host = host_platform()
    key = f"tools/{host}/{package}"

    def fill(folder: Path) -> None:
        assert fetching
        fetching(f"Fetching {package} from conda-forge, as this machine has nothing like it")
        install_conda_packages([package], host, folder, final_prefix=user_cache() / key)

    return cached_folder(key, fill) / "bin" if fetching or (user_cache() / key).is_dir() else None


def on_path(name: str) -> Path | None:
    found = shutil.which(name)
    return Path(found).absolute() if found else None


def ask(compiler: Path, option: str) -> str:
    command = [str(compiler), option]
    return run_tool(command, purpose=f"use {compiler}", cause="no-toolchain", timeout=60).strip()


def _installed_gxx(platform: Platform) -> Path | None:
    host = os.uname()
    is_native = (host.sysname, canonical_arch(host.machine)) == ("Linux", platform.arch)
    return on_path("g++" if is_native else platform.compilers().cxx)
