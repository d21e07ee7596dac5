"""Two controllers and one device."""

import signal
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from pathlib import Path

import pytest
import yaml

from farm.config import load_config
from farm.core.errors import LeaseLost
from farm.engine.leasing import LeasedDevice, RunContext
from farm.targets import leases
from farm.targets.leases import Holder, Lease
from farm.targets.shell import Shell
from tests.project import target
from tests.runs.hanging import is_gone, start_hanging
from tests.targets.drivers import device_of


def take(lease):
    return lease.acquire(60, lambda holder, seconds: time.sleep(0.01))


@pytest.mark.parametrize("step", [(Lease, "renew"), (LeasedDevice, "_join")])
def test_a_lease_that_another_target_frees_as_it_is_joined_is_taken_anew(
    project, step, monkeypatch
):
    project.configure({"first": target(), "second": target()})
    config = load_config(project.folder / "farm.yaml")
    context = RunContext(config, project.folder / ".farm", Holder("us"))
    first, second = (LeasedDevice(context, each, each.devices[0]) for each in config.targets)
    first.begin()
    real = getattr(*step)

    def after_the_first_has_left(self):
        if not (first.session.is_over or threading.current_thread().daemon):
            first.close()
        return real(self)

    monkeypatch.setattr(*step, after_the_first_has_left)
    with closing(second):
        second.begin()
        second.session.confirm()
        assert second.session.identity != first.session.identity
        assert Path(second.session.scratch).is_dir()


def test_of_many_rivals_one_at_a_time_has_it(machine):
    workdir, inside = machine.new_workdir(), []

    def rival(number):
        with Shell(device) as shell:
            lease = Lease(shell, workdir, Holder(f"rival {number}; $(exit)"))
            for _ in range(3):
                assert take(lease) is None
                inside.append(number)
                lease.renew()
                assert lease.holder().description == f"rival {number}; $(exit)"
                assert inside == [number]
                inside.remove(number)
                lease.release(20)

    with closing(device_of(machine)) as device, ThreadPoolExecutor(4) as pool:
        list(pool.map(rival, range(4)))
    assert len(list(machine.host_path(workdir).glob("leases/*"))) <= 4


def test_a_silent_holder_loses_it_and_finds_out(local, monkeypatch):
    monkeypatch.setattr(leases, "STALE", 0.3)
    with closing(device_of(local)) as device, Shell(device) as shell:
        workdir = local.new_workdir()
        first, second = (Lease(shell, workdir, Holder(name)) for name in ("first", "second"))
        take(first)
        assert take(second).description == "first"
        with pytest.raises(LeaseLost):
            first.renew()
        first.release(20)
        second.renew()


def test_the_second_controller_names_the_first_and_waits(project, sshd):
    first, _ = start_hanging(project, sshd)
    run_id = project.stored().report["run"]
    refused = project.run("--wait", "0")
    assert (refused.status, refused.causes) == (3, ["device-busy"])
    assert f"run {run_id}" in refused.report["problems"][0]["message"]

    second = project.start("run")
    assert f"run {run_id}" in second.stderr.readline()
    first.send_signal(signal.SIGTERM)
    assert second.wait() == 0
    first.communicate()
    second.communicate()


def test_a_stopped_holder_s_processes_are_killed_and_it_blames_no_case(project, adbd):
    first, test = start_hanging(project, adbd)
    first.send_signal(signal.SIGSTOP)
    try:
        assert project.run("--case", "one", "--wait", "0").status == 0
        assert is_gone(test)
    finally:
        first.send_signal(signal.SIGCONT)
    first.communicate()
    assert first.returncode == 0


def test_the_end_of_a_run_kills_even_a_child_that_left_the_session(project, machine):
    project.bundle("scripted")
    workdir = machine.new_workdir()
    script = f"setsid sleep 300 >/dev/null 2>&1 & echo $! >{workdir}/child"
    project.configure(
        {"board": target(machine, workdir=workdir, env={"RUN_AT": "one", "RUN": script})}
    )
    assert project.run("--case", "one").status == 0
    child = (machine.host_path(workdir) / "child").read_text().strip()
    assert is_gone(Path("/proc", child))


def test_a_run_that_is_stopped_frees_the_lease_and_its_scratch(project, machine):
    process, _ = start_hanging(project, machine)
    process.send_signal(signal.SIGTERM)
    process.communicate()
    config = yaml.safe_load((project.folder / "farm.yaml").read_text())
    workdir = machine.host_path(config["targets"]["board"]["workdir"])
    assert (workdir / "leases/2").readlink() == Path("free")
    assert not list((workdir / "tmp").iterdir())


def test_a_user_without_a_name_can_hold_it(monkeypatch):
    for name in ("LOGNAME", "USER", "LNAME", "USERNAME"):
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setattr("os.getuid", lambda: 54321)
    assert Holder.here("run 1").description.startswith("uid 54321@")
