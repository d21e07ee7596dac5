"""The device runs ahead with a batch's models, and what befalls one is put on that one alone."""

import os

import pytest

from tests.lab import Sshd
from tests.project import target
from tests.runs.many_models import lay_out
from tests.runs.test_losses import on_request

ALL_PASSED = dict.fromkeys(["net0", "net1", "net2"], "passed")
# Built-ins only: the system's programs cannot load the bundle's C library.
UNTIL_IT_INVOKES = """"$@" | while read -r line; do
echo "$line"; case $line in *"stage invoke") {}; break ;; esac; done"""


def hanging(project):
    """A command that never ends."""
    fifo = project.folder / "fifo"
    os.mkfifo(fifo)
    return f"read -r line <{fifo}"


@pytest.mark.parametrize(
    ("doing", "act", "expected"),
    [
        ("delegate", "kill -ABRT 0", ("crashed", "delegate-crashed", "delegate")),
        ("delegate", "HANG", ("timeout", "delegate-hung", "delegate")),
        ("reference", "kill -TERM 0", ("failed", "reference-failed", "tflite")),
    ],
)
def test_a_crash_or_a_hang_costs_only_its_model(project, doing, act, expected):
    log = project.folder / "log"
    act = act.replace("HANG", hanging(project))
    configure = lay_out(project, 3, doing, f"echo >>{log}; {UNTIL_IT_INVOKES.format(act)}")
    configure(target(), timeout="2s", locate=0)
    run = project.run()
    odd = run.result("net1")
    assert (odd["outcome"], odd["cause"], odd["blame"]) == expected
    assert odd["details"]["stage"] == "invoke"
    assert run.outcomes == ALL_PASSED | {"net1": odd["outcome"]}
    assert log.read_text() == "\n"


@pytest.mark.parametrize("after", ["kill -SEGV $$", "HANG", "echo late", "{ HANG; } & exit"])
def test_what_follows_a_model_s_end_is_no_one_s_fault(project, after):
    after = after.replace("HANG", hanging(project))
    lay_out(project, 3, "delegate", f'"$@"; {after}; exit')(target())
    run = project.run()
    assert (run.status, run.outcomes) == (0, ALL_PASSED)


@pytest.mark.parametrize("doing", ["reference", "delegate", "timing"])
def test_a_model_that_takes_its_device_down(project, doing):
    request = project.folder / "request"
    configure = lay_out(project, 3, doing, f": >{request}; {hanging(project)}")
    with Sshd() as server, on_request(request, server.restart):
        configure(target(server), timing=None)
        run = project.run()
    odd = run.result("net1")
    assert ["timing" in each["details"] for each in run.results] == [True, False, True]
    if doing == "timing":
        assert (run.outcomes, len(run.report["incidents"])) == (ALL_PASSED, 1)
        assert odd["details"]["not_timed"] == "the device was lost meanwhile"
    else:
        assert run.outcomes == ALL_PASSED | {"net1": "crashed"}
        assert (odd["cause"], odd["blame"]) == ("takes-device-down", "test")
        assert len(run.report["incidents"]) == 2


def test_a_model_keeps_its_verdict_if_the_next_takes_the_device_down_for_good(project):
    request = project.folder / "request"
    configure = lay_out(project, 3, "delegate", f": >{request}; {hanging(project)}")
    with Sshd() as server, on_request(request, server.kill):
        configure(target(server), reconnect=0)
        run = project.run()
    assert run.outcomes == {"net0": "passed", "net1": "not_run", "net2": "not_run"}
