"""Measuring latency with the real runners, and a delegate whose pace is known."""

import pytest
from msgspec.structs import replace

from farm.config import ModelSource
from farm.models.bundle import load_model
from farm.models.execution import Execution
from farm.models.timing import NotTimed, time_model, timing_details
from tests.models.executors import local_executor, native_runner, python_runner
from tests.models.networks import network
from tests.models.stateful import forgetful


@pytest.fixture
def model(tmp_path):
    (tmp_path / "net.tflite").write_bytes(network("TANH"))
    return load_model(ModelSource("net", tmp_path / "net.tflite"))


@pytest.fixture(params=[native_runner, python_runner])
def runner(request):
    return request.param()


def executor_with(fault, folder, runner=None, timeout=60):
    desk, command = forgetful(folder, "TANH", fault), runner or native_runner()
    return local_executor(
        folder, None, desk.delegate, desk.options, timeout=timeout, command=command
    )


def test_the_warm_up_and_an_outlier_move_neither_the_median_nor_the_spread(model):
    times = [9.0, 5.0, 4.0, 1.0, 1.1, 0.9, 1.0, 1.1, 0.9, 1.0, 70.0]
    timing = time_model(model, lambda trials: iter([Execution(times=times)]), 1)
    assert (timing.first, timing.warm_up, timing.repeats) == (9.0, 2, 8)
    assert (timing.median, timing.fastest) == (1.0, 0.9)
    assert timing.spread == pytest.approx(0.14826)


def test_repeats_keep_to_the_budget_with_the_first_invocation_apart(tmp_path, model, runner):
    with executor_with("dawdles", tmp_path, runner) as executor:
        details = timing_details(model, executor.delegated, executor.reference, 0.3, "desk")
    ours, theirs = details["timing"], details["reference_timing"]
    assert ours["first"] >= 0.15 > ours["median"] >= 0.02
    assert 2 <= ours["warm_up"] + ours["repeats"] <= 15
    assert (theirs["warm_up"], theirs["repeats"]) == (25, 100)
    assert (details["latency"], details["reference_latency"]) == (ours["median"], theirs["median"])
    assert (ours["budget"], ours["device"]) == (0.3, "desk")
    assert 2**20 < ours["peak_memory"] < 2**30
    assert not list((tmp_path / "scratch").iterdir())


def test_a_model_slower_than_the_budget_is_repeated_once(tmp_path, model, runner):
    with executor_with("dawdles", tmp_path, runner) as executor:
        timing = time_model(model, executor.delegated, 0.001)
    assert (timing.warm_up, timing.repeats) == (0, 1)


def test_a_budget_longer_than_the_timeout_is_no_hang(tmp_path, model):
    with executor_with("dawdles", tmp_path, timeout=1) as executor:
        timing = time_model(model, executor.delegated, 2)
    assert timing.repeats > 1


def test_a_model_that_allows_only_so_many_invocations_gets_those(tmp_path, model, runner):
    with executor_with("gives-up-at-fortieth", tmp_path, runner) as executor:
        timing = time_model(model, executor.delegated, 60)
    assert 1 + timing.warm_up + timing.repeats == 39


def test_a_crash_in_the_repeats_is_named(tmp_path, model):
    with (
        executor_with("crashes-at-fortieth", tmp_path) as executor,
        pytest.raises(NotTimed, match="SIGSEGV"),
    ):
        time_model(model, executor.delegated, 60)


def test_the_conditions_are_read_before_and_after_the_runner(tmp_path, model):
    limit = tmp_path / "sys/devices/system/cpu/cpu0/cpufreq/scaling_max_freq"
    limit.parent.mkdir(parents=True)
    limit.write_text("1500000\n")
    heating = ["sh", "-c", f'echo 600000 >{limit}; exec "$@"', "sh", *native_runner()]
    with executor_with("none", tmp_path, heating) as executor:
        timing = time_model(model, replace(executor, sysfs=str(tmp_path / "sys")).delegated, 1)
    assert timing.conditions.throttled == "the frequency limit fell from 1500 to 600 MHz"
