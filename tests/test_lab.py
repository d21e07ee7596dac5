"""The lab itself, seen through the plain ssh and adb programs."""

import shlex
import shutil
import subprocess
import sys
import threading
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from tests.lab import Adbd, Dropbear, Machine, Server, Sshd
from tests.lab.compilers import DOCTEST_VERSIONS, build_doctest, compile_cxx
from tests.lab.host import run

PLATFORMS = ["linux-x86_64", "linux-aarch64", "linux-armv7"]


def shell(machine: Machine, script: str) -> str:
    return run(*machine.shell_command(script)).strip()


def open_shell(machine: Machine) -> subprocess.Popen[bytes]:
    """A client whose remote command has started, and echoes its input."""
    client = subprocess.Popen(
        machine.shell_command("echo ready; cat"), stdin=subprocess.PIPE, stdout=subprocess.PIPE
    )
    assert client.stdout.readline() == b"ready\n"
    return client


def eventually(condition: Callable[[], bool]) -> bool:
    deadline = time.monotonic() + 60
    while not condition() and time.monotonic() < deadline:
        time.sleep(0.02)
    return condition()


@pytest.fixture
def one_case(tmp_path: Path) -> Path:
    source = tmp_path / "one_case.cpp"
    source.write_text('#include <doctest/doctest.h>\nTEST_CASE("sum") { CHECK(1 + 1 == 2); }\n')
    return source


@pytest.mark.parametrize("platform", PLATFORMS)
def test_each_machine_runs_each_platform(machine: Machine, platform: str, one_case: Path):
    workdir = machine.new_workdir()
    shell(machine, f"mkdir {workdir}")
    shutil.copy(build_doctest([one_case], platform), machine.host_path(f"{workdir}/tests"))

    output = shell(machine, shlex.join([*machine.launcher(platform), f"{workdir}/tests"]))

    assert "1 passed" in output


@pytest.mark.parametrize("version", DOCTEST_VERSIONS)
def test_each_doctest_version_is_the_one_asked_for(version: str, one_case: Path):
    assert f'"{version}"' in run(build_doctest([one_case], doctest=version), "--version")


def test_a_build_is_reused_until_a_header_changes(tmp_path: Path):
    source, header = tmp_path / "main.cpp", tmp_path / "word.h"
    source.write_text('#include <cstdio>\n#include "word.h"\nint main() { std::puts(WORD); }\n')
    header.write_text('#define WORD "one"\n')
    first = compile_cxx([source])
    assert compile_cxx([source]) == first

    header.write_text('#define WORD "two"\n')

    assert (run(first), run(compile_cxx([source]))) == ("one\n", "two\n")


def test_sshd_is_a_jump_host(sshd: Sshd, dropbear: Dropbear):
    *jump, destination, _ = sshd.shell_command("")
    proxy = shlex.join([*jump, "-W", "%h:%p", destination])
    ssh, *arguments = dropbear.shell_command("echo $HOME")

    assert run(ssh, f"-oProxyCommand={proxy}", *arguments).strip() == str(dropbear.home)


def test_dropbear_has_busybox_alone(dropbear: Dropbear):
    assert "BusyBox" in shell(dropbear, "tar --help 2>&1 || true")
    assert shell(dropbear, "command -v bash || echo none") == "none"
    ssh, *arguments = dropbear.shell_command("sftp")
    with pytest.raises(RuntimeError, match="not found"):
        run(ssh, "-s", *arguments)


def test_the_phone_has_mksh_and_toybox(adbd: Adbd):
    assert "MIRBSD" in shell(adbd, "echo $KSH_VERSION")
    assert "toybox" in shell(adbd, "tar --version")
    assert shell(adbd, "test -d /proc/self && test -c /dev/null && echo ${LD_PRELOAD-no}") == "no"


def test_a_server_listens_on_one_loopback_port(own_machine: Server):
    [address] = own_machine.daemon.listeners()
    assert address in (f"127.0.0.1:{own_machine.port}", f"[::ffff:127.0.0.1]:{own_machine.port}")


def test_a_server_that_is_started_while_it_is_being_killed_comes_back(monkeypatch):
    gone = threading.Event()
    with Sshd() as server, ThreadPoolExecutor(1) as other_thread:
        kill = server.daemon.kill
        monkeypatch.setattr(server.daemon, "kill", lambda: (kill(), gone.set(), time.sleep(0.3)))
        killing = other_thread.submit(server.kill)
        gone.wait()
        server.start()
        killing.result()
        assert shell(server, "echo back") == "back"


def test_a_frozen_server_answers_once_thawed(own_machine: Server):
    with open_shell(own_machine) as client:
        own_machine.freeze()
        with pytest.raises(subprocess.TimeoutExpired):
            client.communicate(b"hello", timeout=0.5)
        own_machine.thaw()
        assert client.communicate(timeout=60)[0] == b"hello"


def test_a_cut_ends_connections_but_not_the_server(own_machine: Server):
    with open_shell(own_machine) as client:
        own_machine.cut()
        assert eventually(lambda: client.poll() is not None)
    assert shell(own_machine, "echo again") == "again"


def test_a_killed_server_takes_its_commands_along_and_can_come_back(own_machine: Server):
    detach = "trap '' HUP; sleep 600 </dev/null >/dev/null 2>&1 & echo $!"
    orphan = Path("/proc", shell(own_machine, detach))
    assert orphan.exists()

    own_machine.kill()

    assert not orphan.exists()
    with pytest.raises(RuntimeError):
        shell(own_machine, "true")
    own_machine.start()
    assert shell(own_machine, "echo back") == "back"


def test_a_frozen_server_dies_with_the_process_that_started_it(sshd: Sshd):
    script = """
import sys
from tests.lab import Sshd
with Sshd() as server:
    server.freeze()
    print(server.daemon.pid, server.folder, flush=True)
    sys.stdin.read()
"""
    with subprocess.Popen(
        [sys.executable, "-c", script],
        cwd=Path(__file__).parents[1],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        text=True,
    ) as owner:
        pid, folder = owner.stdout.readline().split()
        owner.kill()
    shutil.rmtree(folder)

    assert eventually(lambda: not Path("/proc", pid).exists())
