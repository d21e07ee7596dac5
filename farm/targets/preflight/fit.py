"""The ways in which a bundle does not fit a device, in plain words."""

import posixpath
import re
from collections.abc import Collection, Iterator, Mapping, Sequence

from farm.bundles import Bundle
from farm.bundles.delegates import armnn_backends
from farm.bundles.elf import Elf
from farm.bundles.linkage import loaded_by
from farm.config import Target
from farm.core.cells import ARMNN_BACKENDS
from farm.core.errors import BundleFault
from farm.targets.launch import Environment
from farm.targets.preflight.system import System, find_libraries, versions_in
from farm.targets.shell import Shell

# The words of a launcher that leaves loading to the device. Any other may bring its own loader.
_PLAIN_TOOL = re.compile(r"(.*/)?(taskset|nice|ionice|chrt|timeout|stdbuf|numactl|env|time)")
_PLAIN_WORD = re.compile(rf"{_PLAIN_TOOL.pattern}|-[\w=,-]*|\d[\w,.-]*")
_VERSION = re.compile(r"(GLIBC|GLIBCXX|CXXABI)_(\d{1,9}(?:\.\d{1,9})*)")
_OPENCL = ("libOpenCL.so", "libGLES_mali.so", "libmali.so", "libOpenCL-pixel.so")
_IN_MUSL = ("libc.so",)
"""Its loader is that library too, and needs no file of the name."""
_BIONIC_LOADER = "/system/bin/linker"
"""It ignores DT_RPATH."""
_BUILD_FLAGS = {"CpuRef": "ARMNNREF", "CpuAcc": "ARMCOMPUTENEON", "GpuAcc": "ARMCOMPUTECL"}


def misfits(
    shell: Shell,
    target: Target,
    bundle: Bundle,
    program: str,
    env: Environment,
    brought: Collection[str] = (),
    *,
    opens: Sequence[str] = (),
) -> list[BundleFault]:
    """Why a program or library of the bundle cannot load.

    Its host process has the libraries `brought`, and it surely `opens` these others of the bundle.
    """
    device, cpu = shell.device.name, target.platform.arch
    files, env = loaded_by(bundle, program), tuple(env)
    for library in opens:
        files |= loaded_by(bundle, library)
    if foreign := next((path for path, elf in files.items() if elf.cpu not in ("", cpu)), None):
        message = (
            f"{foreign} is built for {files[foreign].cpu}, and {target.name} is {target.platform}."
        )
        return [BundleFault("wrong-cpu", f"{message} Correct `bundle.path` or `platform`.")]

    if broken := _non_library(bundle, program, files, brought):
        return [broken]

    loader = files[program].interpreter
    tools = [word for word in _launcher_tools(target) if _is_the_device_s(word, env)]
    if loader and "ld-musl" in loader:
        brought = (*brought, *_IN_MUSL)
    is_loaded_by_device = files[program].cpu and not brings_a_loader(target)
    needers = _needers(bundle, files, brought) if is_loaded_by_device else {}
    wanted = {name: _newest(list(_versions_needed(files, name))).values() for name in needers}
    folders = _search_path(target, files, loader, env)
    system = System.of(shell, cpu, [*tools, *filter(None, [loader])], wanted, folders)
    if lacking := next((tool for tool in tools if tool in system.absent), None):
        message = f"{device} has no `{lacking}`. Install it there, or correct `launcher`."
        return [BundleFault("tool-missing", message)]
    if not is_loaded_by_device:
        return []
    if not system.runs(cpu):
        message = f"{program} is built for {cpu}, and {device} is {system.cpu}."
        return [BundleFault("wrong-cpu", f"{message} Correct `platform`, or add a `launcher`.")]
    if system.emulates and cpu != system.cpu:
        return []  # The emulator may have a root of its own.
    if loader in system.absent:
        return [
            BundleFault(
                "missing-loader",
                f"{program} needs the loader {loader}, which {device} lacks. It was built for "
                "another system: check Android against Linux, and 32 against 64 bits.",
            )
        ]
    missing = [
        BundleFault(
            "missing-library",
            f"{needers[name]} needs {name}, which is neither in the bundle nor on {device}. "
            "Add it to the bundle.",
        )
        for name in sorted(needers.keys() - system.libraries.keys())
    ]
    return [*missing, *_version_faults(shell, files, system)]


def backend_faults(
    shell: Shell, target: Target, bundle: Bundle, env: Environment
) -> dict[str, BundleFault]:
    """By backend, for those of Arm NN that the build or the device surely lacks."""
    built = armnn_backends(bundle) if target.preflight else None
    if built is None:
        return {}
    faults = {
        backend: BundleFault(
            "backend-missing",
            f"{backend} is not in the libarmnn.so of {bundle.origin}. Build it with "
            f"-D{_BUILD_FLAGS[backend]}=1, or take it out of {target.name}'s `backends`.",
        )
        for backend in target.backends
        if backend in ARMNN_BACKENDS and backend not in built
    }
    needs_opencl = "GpuAcc" in built.intersection(target.backends) and not brings_a_loader(target)
    if needs_opencl and not (
        any(map(bundle.holds, _OPENCL)) or has_opencl(shell, target.platform.arch, env)
    ):
        faults["GpuAcc"] = BundleFault(
            "no-opencl",
            f"GpuAcc needs OpenCL, and {shell.device.name} has no {_OPENCL[0]}. Install the GPU's "
            f"driver, or take GpuAcc out of {target.name}'s `backends`.",
        )
    return faults


def has_opencl(shell: Shell, cpu: str, env: Environment) -> bool:
    return bool(find_libraries(shell, cpu, _OPENCL, own_folders(env)))


def _non_library(
    bundle: Bundle, program: str, files: Mapping[str, Elf], brought: Collection[str]
) -> BundleFault | None:
    """A program may be a script, but no loader opens a library that is not ELF."""
    for path, elf in files.items():
        name = posixpath.basename(path)
        if elf.cpu or path not in bundle.libraries or name in (*brought, *_IN_MUSL):
            continue
        namesakes = [each for each in bundle.libraries if posixpath.basename(each) == name]
        if not any(_is_elf(bundle, each) for each in namesakes):
            needed = "" if path == program else f", which {posixpath.basename(program)} needs,"
            return BundleFault(
                "bad-library",
                f"{path}{needed} is no library: it has {bundle.content_of(path).size} bytes and "
                "no ELF header. It may be a link that was copied as text, or a Git LFS pointer. "
                "Fetch the build again, and copy it with a tool that keeps links, such as tar.",
            )
    return None


def _is_elf(bundle: Bundle, path: str) -> bool:
    with bundle.source_of(path).open("rb") as stream:
        return stream.read(4) == b"\x7fELF"


def brings_a_loader(target: Target) -> bool:
    return not all(map(_PLAIN_WORD.fullmatch, target.launcher))


def _launcher_tools(target: Target) -> Sequence[str]:
    """The words of the launcher that surely name programs."""
    if brings_a_loader(target):
        return target.launcher[:1]
    return list(filter(_PLAIN_TOOL.fullmatch, target.launcher))


def _is_the_device_s(command: str, env: Environment) -> bool:
    """Whether it can be looked for before the bundle is there, and without the target's `env`."""
    if "{bundle}" in command:
        return False
    return command.startswith("/") or not ("/" in command or "PATH" in dict(env))


def own_folders(env: Environment) -> list[str]:
    return [each for each in dict(env).get("LD_LIBRARY_PATH", "").split(":") if each[:1] == "/"]


def _search_path(
    target: Target, files: Mapping[str, Elf], loader: str | None, env: Environment
) -> list[str]:
    """The folders that the loader tries before its usual ones."""
    folders = own_folders(env)
    is_bionic = target.platform.os == "android" or (loader or "").startswith(_BIONIC_LOADER)
    for elf in files.values():
        built_in = elf.runpath if is_bionic else (*elf.rpath, *elf.runpath)
        folders += (folder for folder in built_in if folder.startswith("/"))
    if loader:  # One in an unusual folder, such as a toolchain's, has its own libc beside it.
        folders.append(posixpath.dirname(loader))
    return folders


def _needers(bundle: Bundle, files: Mapping[str, Elf], brought: Collection[str]) -> dict[str, str]:
    """For each library that the device has to have, the first file that needs it."""
    return {
        name: posixpath.basename(path)
        for path, elf in reversed(list(files.items()))
        for name in elf.needed
        if not bundle.holds(posixpath.basename(name)) and name not in brought
    }


def _versions_needed(files: Mapping[str, Elf], library: str) -> dict[str, str]:
    """Each with a file that needs it."""
    return {
        version: posixpath.basename(path)
        for path, elf in files.items()
        for version in elf.versions.get(library, ())
    }


def _version_faults(
    shell: Shell, files: Mapping[str, Elf], system: System
) -> Iterator[BundleFault]:
    told = set()
    for name, library in system.libraries.items():
        if library.has_versions:
            continue
        needs = _versions_needed(files, name)
        newest = _newest(list(needs))
        for family, has in _newest(versions_in(shell, library.path)).items():
            version = newest.get(family)
            if version and _number(version) > _number(has) and family not in told:
                told.add(family)
                yield BundleFault(
                    "glibc-too-old",
                    f"{needs[version]} needs {version.replace('_', ' ')}; "
                    f"{shell.device.name} has {has.partition('_')[2]}. "
                    "Build with a toolchain that is no newer than the device's system.",
                )


def _newest(versions: Sequence[str]) -> dict[str, str]:
    """Of each family."""
    known = sorted(filter(_VERSION.fullmatch, versions), key=_number)
    return {version.partition("_")[0]: version for version in known}


def _number(version: str) -> list[int]:
    return [int(part) for part in version.partition("_")[2].split(".")]
