"""Building the runner in C, and finding a bundle's TFLite library."""

import shutil
import subprocess

import pytest

from farm.bundles import bundle_of
from farm.core.errors import RuntimeFault
from farm.core.platforms import Platform
from farm.models.running.native_runner import (
    build_command,
    find_tflite_library,
    provide_native_runner,
)
from tests.lab import toolchains
from tests.lab.host import run
from tests.lab.tflite_library import LIBRARY, tflite_library

LINUX = [toolchains.NATIVE, *toolchains.CROSS]


@pytest.fixture
def empty_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("FARM_CACHE", str(tmp_path / "cache"))


def fake_ndk(folder, script):
    compiler = folder / "toolchains/llvm/prebuilt/linux-x86_64/bin/aarch64-linux-android21-clang"
    compiler.parent.mkdir(parents=True)
    compiler.write_text(f"#!/bin/sh\n{script}\n")
    compiler.chmod(0o755)
    return str(folder)


@pytest.mark.parametrize("platform", LINUX)
def test_it_compiles_without_a_warning(platform, tmp_path):
    compiler = str(toolchains.compiler(platform)).replace("g++", "gcc")
    run(*build_command(compiler, tmp_path / "runner"), "-Wall", "-Wextra", "-Werror", "-pedantic")
    assert (tmp_path / "runner").is_file()


@pytest.mark.parametrize("platform", LINUX)
def test_each_platform_gets_a_runner_that_starts_there(platform, empty_cache):
    toolchains.compiler(platform)
    command = [*toolchains.launcher(platform), provide_native_runner(Platform(platform))]
    done = subprocess.run([*command, "absent.so", "MARK"], capture_output=True, text=True)
    assert (done.returncode, done.stdout) == (1, "")
    assert done.stderr.startswith("cannot load TFLite: absent.so")


def test_without_a_compiler_it_says_how_to_get_a_runner(empty_cache, monkeypatch, tmp_path):
    for name in ("PATH", "ANDROID_NDK_HOME", "ANDROID_NDK_ROOT"):
        monkeypatch.setenv(name, str(tmp_path))
    for platform, remedy in [
        (Platform.ANDROID_ARMV7, "Set ANDROID_NDK_HOME"),
        (Platform.LINUX_AARCH64, "Install aarch64-linux-gnu-gcc"),
    ]:
        with pytest.raises(RuntimeFault, match=rf"(?s){remedy}.*runner\.c -o farm-model-runner"):
            provide_native_runner(platform)


def test_the_ndk_s_compiler_is_used_and_quoted_when_it_fails(empty_cache, monkeypatch, tmp_path):
    monkeypatch.setenv("ANDROID_NDK_HOME", fake_ndk(tmp_path / "ndk", "echo no sysroot; exit 1"))
    with pytest.raises(RuntimeFault, match="no sysroot") as caught:
        provide_native_runner(Platform.ANDROID_AARCH64)
    assert caught.value.cause == "no-runner"


def test_the_library_is_found_by_its_name_and_what_it_exports(tmp_path):
    real, other = tflite_library() / LIBRARY, tflite_library() / "libdl.so.2"
    (tmp_path / "libtflite.so").write_text("INPUT(a linker script)")
    (tmp_path / "libtflite_cut.so").write_bytes(real.read_bytes()[:9000])
    (tmp_path / "libtflite_dangling.so").symlink_to("absent.so")
    shutil.copy(other, tmp_path / "libtensorflowlite_gpu.so")
    shutil.copy(real, tmp_path / "libarmnnDelegate.so")
    assert find_tflite_library(bundle_of({"lib": tmp_path})) is None

    files = {"lib": tmp_path, "a/b/libtensorflowlite_c.so": real, "z/libLiteRt.so.2": real}
    assert find_tflite_library(bundle_of(files)) == "z/libLiteRt.so.2"
