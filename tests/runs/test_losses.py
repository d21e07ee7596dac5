"""A device that goes away in the middle of a run."""

import os
import shlex
import threading
from contextlib import contextmanager
from pathlib import Path

import pytest
from msgspec.structs import replace

from farm.config import load_config
from farm.core.selection import Selection
from farm.engine import make_request
from farm.engine.host import HostCommand
from farm.runs.recording import RecordedRun
from tests.lab import Sshd
from tests.project import eventually, target
from tests.runs.hanging import is_gone, start_hanging

ALL_PASSED = dict.fromkeys(["one", "two", "four", "five"], "passed")


@contextmanager
def on_request(file, action):
    """Do something to a server each time that a case or a command makes this file."""
    done = threading.Event()

    def serve():
        while not done.wait(0.02):
            if file.exists():
                file.unlink()
                action()

    thread = threading.Thread(target=serve)
    thread.start()
    try:
        yield
    finally:
        done.set()
        thread.join()


def test_after_a_cut_the_case_runs_again_and_is_not_blamed(project, own_machine):
    process, test = start_hanging(project, own_machine)
    own_machine.cut()
    stdout, stderr = process.communicate()
    run = project.stored()
    assert (process.returncode, run.causes, run.outcomes) == (0, [], ALL_PASSED)
    assert (run.result("four")["flags"], len(run.result("four")["attempts"])) == ([], 1)
    assert [each["cause"] for each in run.report["incidents"]] == ["device-lost"]
    assert "device-lost (incident)" in stdout and "device-lost" in stderr
    assert is_gone(test)


def test_a_frozen_link_is_noticed_and_what_it_left_running_is_killed(project, monkeypatch):
    for module in ("jobs", "shell"):
        monkeypatch.setattr(f"farm.targets.{module}.PATIENCE", 4)
    project.bundle("scripted")
    with Sshd() as server:
        pid = project.folder / "pid"
        script = f"[ -e {pid} ] || {{ echo $PPID >{pid}; : >{pid}.now; exec sleep 300; }}"
        project.configure({"board": target(server, env={"RUN_AT": "four", "RUN": script})})
        config = load_config(project.folder / "farm.yaml")
        request = make_request(config, Selection(backends=("CpuRef",)))
        with on_request(project.folder / "pid.now", server.freeze_connections):
            run = RecordedRun(replace(request, state_dir=project.folder / ".farm")).run()
        assert is_gone(Path("/proc", pid.read_text().strip()))
    assert (run.exit_code, len(run.results), len(run.incidents)) == (0, 4, 1)


def test_the_recover_command_brings_a_board_back(project):
    with Sshd() as server, on_request(project.folder / "power-on 127.0.0.1", server.start):
        process, _ = start_hanging(project, server, recover=': >"power-on $FARM_HOST"')
        server.kill()
        process.communicate()
    assert (process.returncode, project.stored().outcomes) == (0, ALL_PASSED)


def test_a_board_that_refuses_logins_on_its_way_down_is_recovered(project):
    power = project.folder / "power"
    with Sshd() as server, on_request(power, server.start):
        process, _ = start_hanging(project, server, recover=": >power", reconnect="30s")
        keys, log = server.home / ".ssh/authorized_keys", server.folder / "sshd.log"
        hidden = keys.rename(keys.with_suffix(".hidden"))
        server.cut()
        # Each try logs in twice, with fabric and with ssh.
        eventually(lambda: log.read_text().count("authenticating user") > 2)
        server.kill()
        hidden.rename(keys)
        process.communicate()
    assert (process.returncode, project.stored().outcomes) == (0, ALL_PASSED)


def test_a_recover_command_that_fails_is_quoted(project):
    project.bundle("scripted")
    with Sshd() as server:
        server.kill()
        recover = ["sh", "-c", "echo no such socket; exit 4"]
        project.configure({"board": target(server, recover=recover)}, reconnect="0.5s")
        run = project.run()
    [problem] = run.report["problems"]
    assert "set aside" in problem["message"]
    assert "exited with status 4: no such socket" in problem["message"]


def test_a_command_that_cannot_start_is_no_fault_of_farm_s(tmp_path):
    assert (
        HostCommand(":", tmp_path / "gone", {}).run()
        == "could not start: No such file or directory"
    )


def test_a_sibling_takes_over_without_waiting_for_the_lost_one(project, sshd):
    project.bundle("scripted")
    with Sshd() as doomed:
        request = project.folder / "request"
        # Only the doomed one asks for its end, and the other holds back until it has.
        script = (
            f'case $SSH_CONNECTION in *" {doomed.port}") : >{request}; : >{request}.made; '
            f"exec sleep 300 ;; esac; until [ -e {request}.made ]; do sleep 0.05; done"
        )
        devices = [
            {**machine.settings, "name": name, "workdir": machine.new_workdir()}
            for name, machine in (("doomed", doomed), ("sound", sshd))
        ]
        for device in devices:
            del device["transport"]
        launcher = ["sh", "-c", f'case "$*" in *first*) {script} ;; esac; exec "$@"', "sh"]
        project.configure({"boards": target(sshd, devices=devices, launcher=launcher)})
        with on_request(request, doomed.kill):
            run = project.run("--backend", "CpuRef")
    assert (run.status, run.outcomes) == (0, ALL_PASSED)
    assert {each["attempts"][0]["device"] for each in run.results} == {"sound"}


def test_a_case_that_takes_its_device_down_twice_is_blamed_and_no_other(project):
    project.bundle("scripted")
    request = project.folder / "request"
    env = {"RUN_AT": "two", "RUN": f": >{request}; exec sleep 300", "NAP_MS": 300}
    with Sshd() as server, on_request(request, server.restart):
        project.configure({"board": target(server, env=env, slots=2)}, retries=2)
        run = project.run("--backend", "CpuRef")
    assert (run.status, run.outcomes) == (1, ALL_PASSED | {"two": "crashed"})
    assert (run.result("two")["cause"], run.result("two")["blame"]) == ("takes-device-down", "test")
    assert len(run.report["incidents"]) == 2


def test_a_device_that_the_last_case_took_down_is_recovered(project):
    project.bundle("scripted")
    request, power = project.folder / "request", project.folder / "power"
    env = {"RUN_AT": "two", "RUN": f"sleep 0.3; : >{request}; exec sleep 300"}
    # It waits for the server, since `reconnect` is short only to bring `recover` on sooner.
    recover = ": >power; until rm started; do sleep 0.05; done"

    def power_on():
        server.start()
        (project.folder / "started").touch()

    with Sshd() as server, on_request(request, server.kill), on_request(power, power_on):
        project.configure({"board": target(server, env=env, recover=recover)}, reconnect="4s")
        assert project.run("--case", "two").result("two")["cause"] == "takes-device-down"
        assert project.farm("doctor").status == 0


def test_a_case_is_not_blamed_where_only_the_link_drops(project):
    project.bundle("scripted")
    request = project.folder / "request"
    env = {"RUN_AT": "two", "RUN": f"sleep 0.2; : >{request}; exec sleep 300"}
    with Sshd() as server, on_request(request, server.cut):
        project.configure({"board": target(server, env=env)})
        run = project.run("--backend", "CpuRef")
    assert (run.status, run.outcomes) == (3, ALL_PASSED | {"two": "not_run"})
    assert (run.result("two")["cause"], run.result("two")["blame"]) == ("lost-in-case", None)


def test_nor_is_a_case_of_another_target_on_the_same_machine(project):
    project.bundle("scripted")
    request = project.folder / "request"
    scripts = {"guilty": f"sleep 0.4; : >{request}; exec sleep 300", "innocent": "sleep 1"}
    with Sshd() as server, on_request(request, server.restart):
        envs = {name: {"RUN_AT": "two", "RUN": run} for name, run in scripts.items()}
        project.configure({name: target(server, env=env) for name, env in envs.items()})
        run = project.run("--case", "two")
    outcomes = {each["target"]: each["outcome"] for each in run.results}
    assert outcomes == {"guilty": "crashed", "innocent": "passed"}


def test_a_device_that_keeps_failing_is_set_aside(project):
    project.bundle("scripted")
    request = project.folder / "request"
    with Sshd() as server, on_request(request, server.cut):
        launcher = ["sh", "-c", f": >{request}; exec sleep 300"]
        project.configure({"board": target(server, launcher=launcher)})
        run = project.run()
    assert (run.status, run.causes, run.results) == (3, ["device-lost"], [])
    assert "was lost 5 times, and is set aside" in " ".join(run.stdout.split())


def test_a_hang_comes_with_the_device_s_log(project, monkeypatch):
    project.bundle("scripted")
    log, tools = project.folder / "kernel.log", project.folder / "tools"
    log.write_text("[1.0] booted\n")
    tools.mkdir()
    (tools / "dmesg").write_text(f"#!/bin/sh\ncat {log}\n")
    (tools / "dmesg").chmod(0o755)
    monkeypatch.setenv("PATH", f"{tools}:{os.environ['PATH']}")
    fault = "[9.0] mali: GPU Fault 0x00000088"
    env = {"RUN_AT": "two", "RUN": f"echo {shlex.quote(fault)} >>{log}; exec sleep 300"}
    project.configure({"desk": target(env=env)}, timeout="1s")
    result = project.run("--case", "two").result("two")
    assert (result["outcome"], result["cause"]) == ("timeout", "gpu-fault")
    assert result["details"]["device_log"] == ["[1.0] booted", fault]
    assert "booted" not in result["output"]


def test_a_log_that_hangs_costs_no_device_and_is_asked_once(project, monkeypatch):
    project.bundle("scripted")
    dmesg, calls = project.folder / "tools/dmesg", project.folder / "calls"
    dmesg.parent.mkdir()
    dmesg.write_text(f"#!/bin/sh\necho >>{calls}; exec sleep 300\n")
    dmesg.chmod(0o755)
    monkeypatch.setenv("PATH", f"{dmesg.parent}:{os.environ['PATH']}")
    project.configure({"desk": target(env={"HANG_AT": "two"})}, timeout="1s")
    run = project.run("--case", "one,two")
    assert run.outcomes == {"one": "passed", "two": "timeout"}
    assert (run.report["incidents"], calls.read_text()) == ([], "\n")


@pytest.fixture
def small_memory():
    """A launcher that holds a program to 64 MB."""
    name = f"farm-test-{os.getpid()}"
    for folder, limit in (("memory", "memory.limit_in_bytes"), ("", "memory.max")):
        group = Path("/sys/fs/cgroup", folder, name)
        if (group.parent / "cgroup.procs").exists() and os.access(group.parent, os.W_OK):
            group.mkdir()
            try:
                if (group / limit).exists():
                    (group / limit).write_text(str(64 << 20))
                    yield ["sh", "-c", f'echo $$ >{group}/cgroup.procs && exec "$@"', "sh"]
                    return
            finally:
                eventually(lambda: not (group / "cgroup.procs").read_text())  # noqa: B023
                group.rmdir()
    pytest.skip("no memory cgroup can be made here")


def test_the_oom_killer_is_told_from_another_kill(project, small_memory):
    project.bundle("scripted")
    env = {"EAT_AT": "two", "RUN_AT": "five", "RUN": "kill -KILL $PPID"}
    project.configure({"desk": target(env=env, launcher=small_memory)})
    run = project.run("--backend", "CpuRef")
    causes = {each["name"]: (each["cause"], each["blame"]) for each in run.results if each["cause"]}
    assert causes == {"two": ("out-of-memory", "device"), "five": ("killed", None)}


def test_a_phone_on_another_host_is_reached_through_ssh(project, sshd, adbd, monkeypatch):
    project.bundle("scripted")
    (project.folder / ".ssh").mkdir()
    (project.folder / ".ssh/config").write_text(
        f"Host bench\nHostName 127.0.0.1\nPort {sshd.port}\nIdentityFile {sshd.identity_file}\n"
        f"UserKnownHostsFile {sshd.known_hosts}\n"
    )
    monkeypatch.setenv("HOME", str(project.folder))
    targets = {"phone": target(adbd, via="farm@bench"), "barred": target(adbd, via="nobody@bench")}
    project.configure(targets)
    run = project.run("--backend", "CpuRef")
    assert (run.outcomes, run.causes) == (ALL_PASSED, ["auth-failed"])
