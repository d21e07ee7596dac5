import subprocess

from farm.core.platforms import Platform
from farm.demo.toolchains import find_toolchain
from farm.models.runtimes import provide_runtime


def test_armv7_needs_the_hosts_tools(monkeypatch, tmp_path):
    monkeypatch.setenv("PATH", str(tmp_path))
    assert find_toolchain(Platform.LINUX_ARMV7, print) is None


def test_there_is_none_for_android():
    assert find_toolchain(Platform.ANDROID_AARCH64, print) is None


def test_conda_forges_qemu_stands_in_for_the_hosts(monkeypatch, tmp_path):
    compiler = find_toolchain(Platform.LINUX_AARCH64, print).cxx
    runtime = provide_runtime("2.9", Platform.LINUX_AARCH64, print)
    (tmp_path / compiler.name).symlink_to(compiler)
    monkeypatch.setenv("PATH", str(tmp_path))

    launcher = find_toolchain(Platform.LINUX_AARCH64, print).launcher
    (tmp_path / "cpu.py").write_text("import os; print(os.uname().machine)")
    command = [*launcher, *runtime.command(), tmp_path / "cpu.py"]
    assert subprocess.check_output(command, text=True, timeout=120) == "aarch64\n"
