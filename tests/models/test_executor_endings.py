"""Whatever a delegate does in one trial, the others get their results, on every transport."""

import shutil
import subprocess
from contextlib import closing
from pathlib import Path, PurePosixPath

import numpy as np
import pytest
from msgspec.structs import replace

from farm.build.compilers import host_platform
from farm.core.results import Blame, Outcome
from farm.models.builder import Operator, Tensor, build_model
from farm.models.execution import Failure, Stage, Trial
from farm.models.running.executor import DeviceExecutor
from farm.models.running.native_runner import provide_native_runner
from farm.targets.launch import Site
from farm.targets.shell import Shell
from farm.targets.watching import watch
from tests.lab.host import program
from tests.lab.tflite_library import LIBRARY, launcher, tflite_library
from tests.models.desk import Desk
from tests.models.executors import local_executor
from tests.targets.drivers import device_of

VALUES = np.random.default_rng(0).normal(size=100_000).astype("float32")


def negating(times):
    tensors = [Tensor(VALUES.shape) for _ in range(times + 1)]
    operators = [Operator("NEG", [tensors[at]], tensors[at + 1]) for at in range(times)]
    return Trial(build_model(operators), [VALUES])


PLAIN, CHOSEN = negating(1), negating(4)


@pytest.fixture(scope="module")
def library(tmp_path_factory):
    path = tmp_path_factory.mktemp("unruly") / "libunruly.so"
    source = Path(__file__).with_name("unruly_delegate.c")
    compiler = program("gcc", "gcc")
    subprocess.run([compiler, "-shared", "-fPIC", source, "-o", path], check=True)
    return path


@pytest.fixture
def executor(library, tmp_path):
    with local_executor(tmp_path, delegate=library) as executor:
        yield executor


def acting(executor, act):
    return replace(executor, options=[("act", act)])


def between_two_that_pass(executor):
    before, run, after = executor.delegated([PLAIN, CHOSEN, PLAIN])
    for neighbour in (before, after):
        assert neighbour.failure is None
        assert np.array_equal(neighbour.outputs[0], -VALUES)
    assert before.printed == "saw 2 tensors;"
    return run


@pytest.mark.parametrize(
    ("act", "stage", "reason"),
    [
        ("crash", Stage.PREPARE, "the process died of SIGSEGV"),
        ("exit", Stage.PREPARE, "the process exited with status 0"),
        ("crash-at-close", Stage.CLOSE, "the process died of SIGABRT"),
    ],
)
def test_a_death_costs_one_trial(act, stage, reason, executor):
    run = between_two_that_pass(acting(executor, act))
    assert (run.failure.stage, run.failure.reason) == (stage, reason)
    assert run.failure.ending.timeout is None
    assert run.printed == "saw 5 tensors;"


def test_a_hang_costs_one_trial_though_it_keeps_printing(executor):
    run = between_two_that_pass(replace(acting(executor, "hang"), timeout=2))
    assert (run.failure.stage, run.failure.ending.timeout) == (Stage.PREPARE, 2)
    assert "still here" in run.printed


@pytest.mark.parametrize(
    ("killed_after", "expected"),
    [
        (60, (Outcome.NOT_RUN, "device-stalls", None)),
        (1, (Outcome.TIMEOUT, "delegate-hung", Blame.DELEGATE)),
    ],
    ids=["the link lagged", "it only printed much"],
)
def test_a_model_that_is_killed_in_doubt_on_every_try(
    killed_after, expected, library, tmp_path, monkeypatch
):
    def in_doubt(*arguments):
        ending = watch(*arguments)
        is_kill = ending and ending.timeout
        return replace(ending, in_doubt=True, seconds=killed_after) if is_kill else ending

    monkeypatch.setattr("farm.models.running.executor.watch", in_doubt)
    desk = Desk(tmp_path, delegate=library, timeout=1)
    desk.options = {"act": "hang"}
    verdict = desk.judge(CHOSEN.model, budget=0)
    assert (verdict.outcome, verdict.cause, verdict.blame) == expected


@pytest.mark.parametrize("act", ["refuse", "refuse-and-crash"])
def test_a_refusal_that_is_only_printed_is_still_the_reason(act, executor):
    run = between_two_that_pass(acting(executor, act))
    assert run.failure == Failure(Stage.PREPARE, "no kernel for this")


@pytest.mark.parametrize("act", ["imitate", "redirect", "flood", "spoil", "litter"])
def test_other_mischief_costs_nothing(act, executor, tmp_path):
    run = between_two_that_pass(acting(executor, act))
    assert np.array_equal(run.outputs[0], VALUES)
    assert run.printed.startswith("saw 5 tensors;")
    assert len(run.printed) < 70_000
    assert [path.name for path in tmp_path.rglob("*")] == ["scratch"]


def test_what_was_printed_in_an_earlier_stage_is_no_reason(executor):
    [run] = acting(executor, "probe-and-refuse").delegated([PLAIN])
    assert run.failure == Failure(Stage.PREPARE, "no reason was given")
    assert "libextra.so" in run.printed


def test_the_reference_never_loads_the_delegate(executor):
    [run] = acting(executor, "decline").reference([CHOSEN])
    assert (run.failure, run.printed) == (None, "")


def test_a_delegate_that_cannot_be_made_says_why(executor):
    [declined] = acting(executor, "decline").delegated([PLAIN])
    assert declined.failure == Failure(Stage.CREATE, "Unknown option: \ufffd")
    [missing] = replace(executor, delegate="/no/such/library.so").delegated([PLAIN])
    assert missing.failure.stage is Stage.CREATE
    assert "/no/such/library.so: cannot open shared object" in missing.failure.reason


def test_options_and_environment_arrive_as_written(executor, tmp_path):
    options = [("z", "$(it's) é"), ("a", ""), ("z", "{bundle}/tuning"), ("act", "greet")]
    site = replace(executor.site, library_dirs=("lib",))
    env = [("GREETING", "hello; *"), ("LD_LIBRARY_PATH", "")]
    [run] = replace(executor, options=options, site=site, env=env).delegated([PLAIN])
    assert run.printed.splitlines()[:4] == [
        "z=$(it's) é",
        "a=",
        f"z={tmp_path}/tuning",
        f"hello; * {tmp_path}/lib",
    ]


def test_closing_early_leaves_nothing(executor, tmp_path):
    with closing(acting(executor, "crash").delegated([CHOSEN, PLAIN, CHOSEN])) as runs:
        assert next(runs).failure
        assert list((tmp_path / "scratch").iterdir())
    assert list((tmp_path / "scratch").iterdir()) == []


def test_every_transport_carries_results_crashes_and_hangs(machine, library, tmp_path, monkeypatch):
    runner, tflite = provide_native_runner(host_platform()), tflite_library()
    monkeypatch.setenv("HOME", str(tmp_path))
    root = PurePosixPath(machine.new_workdir(), "it's here")
    on_host = machine.host_path(root)
    shutil.copytree(tflite, on_host, symlinks=True)
    for file in (runner, library):
        shutil.copy(file, on_host)
    command = [*launcher(root), str(root / runner.name), str(root / LIBRARY)]
    site, delegate = Site(str(root), (), ()), str(root / library.name)

    with closing(device_of(machine)) as device, Shell(device) as shell:
        executor = DeviceExecutor(shell, site, command, f"{root}/tmp", delegate, (), (), 60, {})
        crashed = between_two_that_pass(acting(executor, "crash"))
        [hung] = replace(acting(executor, "hang"), timeout=1).delegated([CHOSEN])

    assert (crashed.failure.ending.signal, crashed.printed) == ("SIGSEGV", "saw 5 tensors;")
    assert hung.failure.ending.timeout == 1
    assert list((on_host / "tmp").iterdir()) == []
    shutil.rmtree(on_host)
