"""The model runner in C: finding the TFLite library that it needs, and building it."""

import hashlib
import os
import posixpath
import re
import shlex
import shutil
from pathlib import Path

from farm.bundles.bundle import Bundle
from farm.bundles.cache import cached_folder
from farm.bundles.elf import exports
from farm.core.errors import RuntimeFault
from farm.core.platforms import Platform, canonical_arch
from farm.tools import ToolFailed, run_tool

RUNNER_NAME = "farm-model-runner"
"""A bundle may bring its own build under this name."""

SOURCE = Path(__file__).parents[1] / "runners/runner.c"

_TFLITE_LIBRARY = re.compile(r"lib(tensorflow[-_]?lite|tflite|litert).*\.so(\.\d+)*", re.IGNORECASE)
_NDK_VARIABLES = ("ANDROID_NDK_HOME", "ANDROID_NDK_ROOT")


def find_tflite_library(bundle: Bundle) -> str | None:
    """The relative path of a library with TFLite's C API, the shallowest if there are several."""
    named = [
        e.path for e in bundle.entries if _TFLITE_LIBRARY.fullmatch(posixpath.basename(e.path))
    ]
    for path in sorted(named, key=lambda path: path.count("/")):
        if bundle.holds(f"./{path}") and exports(bundle.source_of(path), "TfLiteInterpreterCreate"):
            return path
    return None


def provide_native_runner(platform: Platform) -> Path:
    """The runner for `platform`, compiled into the user's cache the first time."""

    def build(folder: Path) -> None:
        compiler = _find_compiler(platform)
        if not compiler:
            raise RuntimeFault("no-runner", _no_compiler(platform))
        command = build_command(compiler, folder / RUNNER_NAME)
        try:
            run_tool(command, purpose="build the model runner", cause="no-runner", timeout=120)
        except ToolFailed as error:
            raise RuntimeFault("no-runner", f"{error}\n{_by_hand(platform)}") from error

    return cached_folder(f"runners/{platform}-{source_digest()}", build) / RUNNER_NAME


def build_command(compiler: str | Path, output: str | Path) -> list[str]:
    return [str(compiler), *build_arguments(SOURCE, output)]


def build_arguments(source: Path, output: str | Path) -> list[str]:
    return ["-std=c99", "-O2", str(source), "-o", str(output), "-ldl"]


def find_ndk_compiler(name: str) -> str | None:
    for ndk in filter(None, map(os.environ.get, _NDK_VARIABLES)):
        for found in sorted(Path(ndk).glob(f"toolchains/llvm/prebuilt/*/bin/{name}")):
            return str(found)
    return shutil.which(name)


def _find_compiler(platform: Platform) -> str | None:
    names = [platform.compilers().c]
    host = os.uname()
    if platform.os == "android":
        return find_ndk_compiler(names[0])
    if (host.sysname, canonical_arch(host.machine)) == ("Linux", platform.arch):
        names += ["gcc", "cc"]
    return next(filter(None, map(shutil.which, names)), None)


def _no_compiler(platform: Platform) -> str:
    remedy = (
        f"Set {_NDK_VARIABLES[0]} to the folder of an Android NDK."
        if platform.os == "android"
        else f"Install {platform.compilers().c}."
    )
    return f"no C compiler for {platform} to build the model runner. {remedy} {_by_hand(platform)}"


def _by_hand(platform: Platform) -> str:
    return f"Or build it yourself, {build_by_hand(platform.compilers().c)}"


def build_by_hand(compiler: str) -> str:
    """The end of a sentence that tells the user to build the runner."""
    arguments = shlex.join(build_arguments(SOURCE, RUNNER_NAME))
    return f"and put {RUNNER_NAME} at the top of the bundle:\n  {compiler} {arguments}"


def source_digest() -> str:
    sources = sorted(SOURCE.parent.glob("*.[ch]"))
    return hashlib.sha256(b"".join(source.read_bytes() for source in sources)).hexdigest()[:16]
