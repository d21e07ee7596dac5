import subprocess

from farm.build.compilers import full_gxx
from farm.core.platforms import Platform
from farm.demo.toolchains import provide_tools
from farm.models.runtimes import provide_runtime


def test_armv7_needs_the_hosts_tools(monkeypatch, tmp_path):
    monkeypatch.setenv("PATH", str(tmp_path))
    assert provide_tools(Platform.LINUX_ARMV7, print) is None


def test_conda_forges_qemu_stands_in_for_the_hosts(monkeypatch, tmp_path):
    compiler = full_gxx(Platform.LINUX_AARCH64, print)
    runtime = provide_runtime("2.9", Platform.LINUX_AARCH64, print)
    (tmp_path / compiler.name).symlink_to(compiler)
    monkeypatch.setenv("PATH", str(tmp_path))

    launcher = provide_tools(Platform.LINUX_AARCH64, print)
    (tmp_path / "cpu.py").write_text("import os; print(os.uname().machine)")
    command = [*launcher, *runtime.command(), tmp_path / "cpu.py"]
    assert subprocess.check_output(command, text=True, timeout=120) == "aarch64\n"
