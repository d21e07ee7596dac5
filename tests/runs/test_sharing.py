"""A team's devices: who has them, and reserving or disabling one. `other` is a colleague."""

import json
import re
import shlex
import signal

import pytest

from farm.config.addresses import split_port
from farm.targets.marks import Mark, Marks, Person, user_at_host
from tests.lab.proxy import Proxy
from tests.project import target
from tests.runs.hanging import start_hanging

OTHER = ("--state", "other")
ONE = ("--case", "one", "--backend", "CpuRef")


def lab(project, machine, **keys):
    """Gives the lease folder of its one device."""
    project.bundle("scripted")
    workdir = machine.new_workdir()
    project.configure({"board": target(machine, workdir=workdir, **keys)})
    return machine.host_path(workdir) / "leases"


def pair(project, machine, **second):
    project.bundle("scripted")
    devices = [
        {"name": "a", "workdir": machine.new_workdir()},
        {"name": "b", "workdir": machine.new_workdir(), **second},
    ]
    project.configure({"board": target(devices=devices)})


def statuses(project, *arguments):
    return json.loads(project.farm("devices", "--format", "json", *arguments).stdout)["devices"]


def test_a_reservation_keeps_out_a_run_from_another_state_folder(project, machine):
    lab(project, machine)
    reason = "it's $(exit) \\n *, café"
    assert project.farm("reserve", "board", "--reason", reason).status == 0

    refused = project.run(*ONE, *OTHER)
    assert (refused.status, refused.causes) == (3, ["device-reserved"])
    assert reason in refused.report["problems"][0]["message"]
    assert refused.report["problems"][0]["blame"] is None and "blame" not in refused.stdout
    assert [cell["status"] for cell in refused.report["cells"]] == ["not_run"]
    assert project.run(*ONE).outcomes == {"one": "passed"}

    assert project.farm("release", "board").status == 0
    assert project.farm("exec", "board", *OTHER, "--", "true").status == 0


def test_a_reservation_is_its_holder_s_to_change(project, local):
    lab(project, local)
    project.farm("reserve", "board", "--for", "1h", "--reason", "gdb")
    [first] = statuses(project)
    assert (first["state"], first["holder"], first["yours"]) == ("reserved", user_at_host(), True)

    assert project.farm("reserve", "board", *OTHER).status == 3
    assert "--force" in project.farm("release", "board", *OTHER).stderr
    assert statuses(project, *OTHER) == [first | {"yours": False}]

    project.farm("reserve", "board", "--for", "2h")
    [longer] = statuses(project)
    assert longer["until"] > first["until"]
    assert longer == first | {"until": longer["until"]}

    assert project.farm("release", "board", "--force", *OTHER).status == 0
    assert statuses(project)[0]["state"] == "free"


def test_a_reservation_runs_out_by_itself(project, local):
    leases = lab(project, local)
    leases.mkdir(parents=True)
    (leases / "reserved").symlink_to(Mark(Person("someone@else"), 1000, 2000).encode())
    assert project.run(*ONE).status == 0
    assert project.farm("reserve", "board").status == 0
    assert statuses(project)[0]["yours"]


def test_a_disabled_device_stays_out_for_all_after_a_restart(project, own_machine):
    lab(project, own_machine)
    assert project.farm("disable", "board", "--reason", "bad fan").status == 0
    own_machine.restart()
    [seen] = statuses(project, *OTHER)
    assert (seen["state"], seen["reason"]) == ("disabled", "bad fan")
    [problem] = project.run(*ONE, *OTHER).report["problems"]
    assert problem["cause"] == "device-disabled"

    [remedy] = re.findall("`farm (.*)`", problem["message"])
    assert project.farm(*shlex.split(remedy)).status == 0
    assert project.farm("exec", "board", "--", "true").status == 0


def test_a_dead_device_is_disabled_here_and_marked_when_next_reached(project, sshd):
    with Proxy(sshd) as link:
        link.is_down = True
        lab(project, sshd, **link.settings, recover="touch recovered")
        assert "in this state folder" in project.farm("disable", "board").stdout
        assert project.run(*ONE).causes == ["device-disabled"]
        assert not (project.folder / "recovered").exists()
        assert statuses(project, *OTHER)[0]["state"] == "unreachable"

        link.is_down = False
        assert project.run(*ONE).causes == ["device-disabled"]
        assert statuses(project, *OTHER)[0]["state"] == "disabled"


def test_a_silent_device_is_given_up_on_and_its_losses_are_counted(project, sshd):
    with Proxy(sshd) as link:
        lab(project, sshd, **link.settings, reconnect=0)
        link.is_down = True
        run = project.run(*ONE).report["run"]
        link.is_down = False
        link.stall()
        [seen] = statuses(project)
    assert seen["state"] == "unreachable"
    assert seen["reason"].endswith("did not answer within 5 s.")
    assert [loss["run"] for loss in seen["losses"]] == [run]


def test_a_busy_device_names_its_run_which_a_reservation_lets_finish(project, dropbear):
    process, _ = start_hanging(project, dropbear)
    try:
        run = project.stored().report["run"]
        table = project.farm("devices").stdout
        assert re.search(rf"\nboard .* busy +{user_at_host()} .* run {run}", table)
        assert run in project.farm("reserve", "board", *OTHER).stdout
        assert process.poll() is None
    finally:
        process.send_signal(signal.SIGTERM)
        process.communicate()


def test_siblings_do_the_work_of_a_device_that_is_out(project, local):
    pair(project, local)
    project.farm("reserve", "a", *OTHER)
    run = project.run("--backend", "CpuRef")
    devices = {attempt["device"] for result in run.results for attempt in result["attempts"]}
    assert (run.status, devices) == (0, {"b"})
    assert project.farm("exec", "board", "--", "true").status == 0
    assert project.farm("exec", "board", "--device", "a", "--", "true").status == 3
    assert [project.farm(command).status for command in ("doctor", "gc", "list")] == [0, 0, 0]

    project.farm("disable", "b")
    assert sorted(project.run(*ONE).causes) == ["device-disabled", "device-reserved"]
    assert project.farm("doctor").status == 3


def test_a_device_that_the_config_disables_is_never_touched(project, local):
    workdir = local.new_workdir()
    pair(project, local, enabled=False, workdir=workdir)
    assert project.run(*ONE).status == 0
    assert [each["state"] for each in statuses(project)] == ["free", "disabled"]
    assert "`enabled: false`" in project.farm("enable", "b").stderr
    assert not local.host_path(workdir).exists()


def test_a_target_that_the_config_disables_is_not_run(project, local):
    project.bundle("scripted")
    devices = [{"name": "a", "workdir": local.new_workdir()}]
    project.configure({"board": target(devices=devices, enabled=False)})
    run = project.run(*ONE)
    assert (run.status, run.causes) == (3, ["device-disabled"])


@pytest.mark.parametrize(
    ("arguments", "complaint"),
    [
        (["reserve", "c"], "There are: a, b."),
        (["disable", "board"], "Name one of: board/a, board/b."),
        (["reserve", "a", "--reason", "x" * 501], "within 500 bytes"),
        (["reserve", "a", "--for", "0"], "leaves no time"),
        (["reserve", "a", "--for", "501h"], "at most 500h"),
    ],
)
def test_a_mistake_is_named(project, local, arguments, complaint):
    pair(project, local)
    done = project.farm(*arguments)
    assert done.status == 2
    assert complaint in done.stderr


@pytest.mark.parametrize("text", ["", "free", "[]", '{"by":{"name":"a"},"start":-1}', "[" * 1000])
def test_a_link_that_is_no_mark_keeps_nobody_out(text):
    assert Marks.decode(text, text) == Marks()


@pytest.mark.parametrize(
    ("typed", "parts"),
    [
        ("pi@rpi4:2222", ("pi@rpi4", 2222)),
        ("[::1]:22", ("[::1]", 22)),
        ("fe80::22", ("fe80::22", None)),
        ("rpi4", ("rpi4", None)),
    ],
)
def test_a_port_may_follow_a_host(typed, parts):
    assert split_port(typed) == parts
