"""A root file system like a phone's: mksh, toybox, /data/local/tmp and little else."""

import shutil
from pathlib import Path

from tests.lab import toolchains
from tests.lab.debian import MULTIARCH
from tests.lab.host import Command, Unavailable, run

LOADER = Path("/lib64/ld-linux-x86-64.so.2")
PACKAGES = Path("/opt/packages")
SCRATCH = "/data/local/tmp"

_LIBRARY_FOLDER = Path("/lib", MULTIARCH)
# Enough for mksh, toybox, a C++ program and a relocatable Python with manylinux wheels.
_LIBRARIES = ("c", "crypt", "dl", "gcc_s", "m", "pthread", "resolv", "rt", "stdc++", "util", "z")
_DEVICES = ("null", "zero", "full", "random", "urandom")
_LINKS = {
    "bin": "system/bin",
    "dev/ptmx": "pts/ptmx",
    "dev/fd": "/proc/self/fd",
    "dev/stdin": "fd/0",
    "dev/stdout": "fd/1",
    "dev/stderr": "fd/2",
}


def inside(root: Path, path: str | Path) -> Path:
    return root / Path(path).relative_to("/")


def build(root: Path, packages: Path) -> list[Command]:
    """Fill `root` from the unpacked `packages`, and give the mounts that complete it."""
    if not LOADER.exists():
        raise Unavailable("the lab's phone needs an x86-64 host")
    for folder in ("/system/bin", "/dev/pts", "/proc", SCRATCH):
        inside(root, folder).mkdir(parents=True)
    for link, target in _LINKS.items():
        (root / link).symlink_to(target)
    _add_tools(root / "system/bin", packages)
    _add_libraries(root)

    mounts: list[Command] = [
        ["mount", "--rbind", "/proc", root / "proc"],
        ["mount", "-t", "devpts", "-o", "ptmxmode=666", "devpts", root / "dev/pts"],
        _bind(packages, inside(root, PACKAGES), "ro"),
    ]
    mounts += [_bind(Path("/dev", name), root / "dev" / name, "rw") for name in _DEVICES]
    mounts += [_bind(path, inside(root, path), "ro") for path in _emulation_files()]
    return mounts


def _add_tools(bin_folder: Path, packages: Path) -> None:
    # Debian 13 moved both from /bin to /usr/bin.
    tools = packages / "bin" if (packages / "bin/mksh").exists() else packages / "usr/bin"
    shutil.copy(tools / "mksh", bin_folder / "sh")
    toybox = shutil.copy(tools / "toybox", bin_folder / "toybox")
    for applet in set(run(toybox).split()) - {"sh"}:
        (bin_folder / applet).symlink_to("toybox")


def _add_libraries(root: Path) -> None:
    libraries = [path for name in _LIBRARIES for path in _LIBRARY_FOLDER.glob(f"lib{name}.so.?")]
    for path in (LOADER, *libraries):
        inside(root, path.parent).mkdir(parents=True, exist_ok=True)
        shutil.copy(path, inside(root, path))


def _emulation_files() -> list[Path]:
    """Each qemu and its libraries, for the platforms that the host has both for."""
    files = []
    for platform, cross in toolchains.CROSS.items():
        try:
            qemu = toolchains.launcher(platform)[0]
        except Unavailable:
            continue
        if cross.sysroot.exists():
            files += [Path(qemu), cross.sysroot]
    return files


def _bind(source: Path, target: Path, mode: str) -> Command:
    target.parent.mkdir(parents=True, exist_ok=True)
    if source.is_dir():
        target.mkdir()
    else:
        target.touch()
    return ["mount", "--bind", "-o", mode, source, target]
