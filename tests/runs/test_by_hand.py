"""`farm exec` and `farm shell`, as someone who debugs uses them."""

import shutil
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path

import pytest

from farm.core.errors import RuntimeFault
from farm.debian import Apt, unpack
from tests.lab.compilers import compile_cxx
from tests.lab.daemon import reserved_port
from tests.lab.host import Unavailable, cached
from tests.project import FIXTURES, target

LOADER = "{bundle}/lib/ld-linux-x86-64.so.2"


def newer_glibc():
    """Debian 13's, which does not work with the loader of another release."""

    def fetch(folder):
        with Apt("trixie", "amd64") as apt:
            unpack(apt.download(["libc6"]), folder)

    try:
        return cached("debian/trixie-libc6", fetch) / "usr/lib/x86_64-linux-gnu"
    except RuntimeFault as error:
        raise Unavailable(f"cannot download libc6: {error}") from error


def lay_out_program(project):
    bundle = project.folder / "own"
    (bundle / "bin").mkdir(parents=True)
    shutil.copy(compile_cxx([FIXTURES / "libc_version.cpp"]), bundle / "bin/version")
    return bundle


def lay_out_libc(project, machine):
    bundle = lay_out_program(project)
    (bundle / "lib").mkdir()
    for name in ("libc.so.6", "libm.so.6", "libpthread.so.0", "ld-linux-x86-64.so.2"):
        shutil.copy(newer_glibc() / name, bundle / "lib")
    (bundle / "lib/libother.so").write_text("another library\n")
    board = target(machine, launcher=[LOADER], env={"LD_LIBRARY_PATH": "{bundle}/lib/"})
    project.configure({"t": board}, bundle={"path": "own"})


def test_each_program_gets_the_c_library_that_it_needs(project, machine):
    lay_out_libc(project, machine)
    script = """
        ls; version; farm-launch bin/version
        IFS=:; for folder in $LD_LIBRARY_PATH; do cat "$folder/libother.so" && break; done
    """
    done = project.farm("exec", "t", "--", "sh", "-c", script)
    assert (done.stdout, done.stderr) == ("bin\nlib\n2.41\n2.41\nanother library\n", "")
    assert project.farm("exec", "t", "version").stdout == "2.41\n"


def test_a_shell_works_beside_a_c_library_and_says_how_to_get_it(project, sshd):
    lay_out_libc(project, sshd)
    command = [sys.executable, "-m", "farm", "shell", "t"]
    done = subprocess.run(
        command, cwd=project.folder, input="ls\nversion\n", capture_output=True, text=True
    )
    assert done.stdout == "bin\nlib\n2.41\n"
    assert "`farm-launch` before its path" in done.stderr
    assert "`farm-launch`" in project.farm("exec", "t", "--", "sh", "-c", "bin/version").stderr


def test_a_person_can_get_a_core_and_a_run_leaves_none(project, sshd):
    if Path("/proc/sys/kernel/core_pattern").read_text().strip() != "core":
        pytest.skip("this machine sends cores elsewhere")
    board = target(sshd)
    project.configure({"t": board}, bundle={"path": "own"})
    lay_out_program(project)
    crash = "bin/version crash; ls"
    assert "core" not in project.farm("exec", "t", "--", "sh", "-c", crash).stdout
    done = project.farm("exec", "t", "--", "sh", "-c", f"ulimit -c unlimited; {crash}")
    assert done.stdout.splitlines()[-1].startswith("core")

    shutil.rmtree(sshd.host_path(board["workdir"]))
    project.bundle("mixed")
    project.configure({"t": board})
    assert "crashed" in project.run().outcomes.values()
    assert not list(sshd.host_path(board["workdir"]).rglob("core*"))


def configure_devices(project, sshd, *names, **ports):
    devices = [{"name": name, "workdir": sshd.new_workdir()} for name in names]
    for device in devices:
        if port := ports.get(device["name"]):
            device |= {"port": port, "recover": "touch recovered"}
    project.configure({"t": target(sshd, devices=devices)}, bundle=None)


@contextmanager
def holding(project, device):
    script = "echo held; sleep 100"
    with project.start("exec", "t", "--device", device, "--", "sh", "-c", script) as holder:
        try:
            assert holder.stdout.readline() == "held\n"
            yield holder
        finally:
            holder.terminate()


def test_any_device_is_offered_and_takes_the_first_that_is_free(project, sshd):
    with reserved_port() as port:
        configure_devices(project, sshd, "a", "dead", "b", dead=port)
        with holding(project, "a") as first:
            waited = project.farm("exec", "t", "--wait", "0s", "true")
            assert waited.status == 3
            assert waited.stderr.count("Add --any-device to take dead or b") == 1

            with holding(project, "b"), project.start("exec", "t", "--any-device", "true") as any_:
                assert "b: waiting for" in [any_.stderr.readline() for _ in range(3)][-1]
                first.terminate()
                assert (any_.stderr.read(), any_.wait()) == ("Took a.\n", 0)
    assert not (project.folder / "recovered").exists()


def test_any_device_passes_over_a_dead_one_and_names_all_where_none_is_left(project, sshd):
    with reserved_port() as port:
        configure_devices(project, sshd, "a", "b", a=port)
        done = project.farm("exec", "t", "--any-device", "echo", "here")
        assert done.stdout == "here\n"
        assert done.stderr.endswith("a: passed over (unreachable)\nTook b.\n")

        configure_devices(project, sshd, "a", "b", a=port, b=port)
        done = project.farm("exec", "t", "--any-device", "true")
    assert done.status == 3
    assert "\na: " in done.stderr
    assert "\nb: " in done.stderr
