"""The Python runner and the executor, with each real TFLite."""

import hashlib
import sys
from importlib import metadata

import numpy as np
import pytest
from msgspec.structs import replace

from farm.core.errors import DeviceFault, RuntimeFault
from farm.models.builder import Operator, Tensor, build_model, constant
from farm.models.execution import Stage, Trial
from farm.models.graph import Graph
from farm.models.running import executor as executor_module
from farm.models.running.executor import PYTHON_RUNNER, runtime_version
from tests.demo.delegates import example_delegate
from tests.models.executors import local_executor
from tests.models.networks import WIDTH, network, reduce_prod

ADD = build_model([Operator("ADD", [Tensor((2,)), constant([1, 2])], Tensor((2,)), "AddOptions")])


def adding(value, timed=False):
    return Trial(ADD, [np.float32([value, value])], timed)


def version_of(executor):
    return runtime_version(executor.shell, executor.site, executor.command, ())


def casting(source, dtype):
    return Operator("CAST", [source], Tensor(source.shape, dtype))


@pytest.fixture
def executor(tmp_path):
    with local_executor(tmp_path) as executor:
        yield executor


@pytest.fixture(params=["2.5", "2.7", "2.9", "litert"])
def any_version(request, tmp_path):
    """The last is the tests' own Python, as a user's `runtime` would be."""
    own = [sys.executable, str(PYTHON_RUNNER)] if request.param == "litert" else None
    with local_executor(tmp_path, request.param, "xnnpack", command=own) as executor:
        yield executor


def test_tensors_keep_their_order_and_type_and_have_the_shape_that_running_gave(any_version):
    inputs = [np.float32([[1, 0], [-3, 4]]).T, np.array(7, ">i4"), np.zeros((0, 3), "float32")]
    matrix, scalar, empty = Tensor((2, 2)), Tensor((), "int32"), Tensor((0, 3))
    casts = [(matrix, "bool"), (scalar, "int64"), (empty, "int32"), (matrix, "int32")]
    model = build_model([casting(*each) for each in casts])

    dynamic = build_model([Operator("WHERE", [Tensor((3,), "bool")], Tensor((1, 1), "int64"))])

    run, resized = any_version.reference(
        [Trial(model, inputs), Trial(dynamic, [np.array([True, False, True])])]
    )

    assert resized.outputs[0].tolist() == [[0], [2]]
    assert [(each.dtype.name, each.shape, each.tolist()) for each in run.outputs] == [
        ("bool", (2, 2), [[True, True], [False, True]]),
        ("int64", (), 7),
        ("int32", (0, 3), []),
        ("int32", (2, 2), [[1, -3], [0, 4]]),
    ]


def test_litert_reports_partitions_and_a_version_of_its_own(tmp_path):
    command = [sys.executable, str(PYTHON_RUNNER)]
    with local_executor(tmp_path, delegate="xnnpack", command=command) as executor:
        [reference], [run] = executor.reference([adding(1)]), executor.delegated([adding(1)])
        assert version_of(executor) == f"LiteRT {metadata.version('ai-edge-litert')}"
    assert not reference.partitions
    assert Graph(ADD).delegated(run.partitions) == {0}


def with_example(executor, fault=None):
    library = str(example_delegate(fault=fault))
    return replace(executor, delegate=library, options=[("backends", "CpuRef")])


def layers(*names):
    return Trial(network(*names), [np.linspace(-1, 1, WIDTH, dtype="float32")])


def test_an_external_delegate_has_the_graph_to_itself_and_refuses_in_its_own_words(any_version):
    executor = with_example(any_version, "refuses-logistic")
    trial = layers("ADD", "TANH", "SIN", "ADD")
    [reference] = executor.reference([trial])
    refused, run = executor.delegated([layers("LOGISTIC"), trial])
    assert (refused.failure.stage, refused.failure.ending) == (Stage.PREPARE, None)
    assert "LOGISTIC" in refused.failure.reason.splitlines()[0]
    assert not reference.partitions
    graph = Graph(trial.model)
    assert [graph.delegated([each]) for each in run.partitions] == [{0, 1}, {3}]
    np.testing.assert_allclose(run.outputs[0], reference.outputs[0], atol=1e-5)


def test_a_failure_has_its_stage_and_tflites_words_and_costs_no_other_trial(executor):
    trials = [
        Trial(b"not a model at all", []),
        Trial(reduce_prod(), [np.ones((2, 3), "float32")]),
        Trial(ADD, [np.float32([1, 2, 3])]),
        adding(1),
    ]
    unread, refused, misfed, good = executor.reference(trials)
    assert unread.failure.stage is Stage.LOAD
    assert (refused.failure.stage, refused.failure.ending) == (Stage.INVOKE, None)
    assert refused.failure.reason.splitlines() == [
        "Unsupported quantized data type: 1",
        "Node number 0 (REDUCE_PROD) failed to invoke.",
    ]
    assert misfed.failure.reason == "the model takes 8 bytes of input, not 12"
    assert good.outputs[0].tolist() == [2, 3]


def test_only_a_timed_trial_has_a_latency(executor):
    timed, untimed = executor.reference([adding(1, timed=True), adding(1)])
    assert timed.latency > 0
    assert timed.outputs[0].tolist() == [2, 3]
    assert untimed.latency is None


def counting_starts(executor, log):
    launcher = ("sh", "-c", 'echo >>"$0"; exec "$@"', str(log))
    return replace(executor, site=replace(executor.site, launcher=launcher))


def test_many_trials_share_a_process(executor, tmp_path):
    executor = counting_starts(executor, tmp_path / "starts")
    runs = executor.reference([adding(value) for value in range(200)])
    assert [run.outputs[0][0] for run in runs] == list(range(1, 201))
    assert (tmp_path / "starts").read_text() == "\n" * 2
    assert list(executor.reference([])) == []


def test_a_process_that_has_had_its_turn_blames_no_trial(executor, monkeypatch):
    monkeypatch.setattr(executor_module, "_TURN", 0)
    runs = executor.reference([adding(value) for value in range(4)])
    assert [run.outputs[0][0] for run in runs] == list(range(1, 5))


def test_a_deployed_model_is_run_where_it_lies(executor, tmp_path):
    deployed = tmp_path / "it's a $modèle.tflite"
    executor = replace(executor, on_device={hashlib.sha256(ADD).hexdigest(): str(deployed)})
    with pytest.raises(DeviceFault, match="No such file"):
        list(executor.reference([adding(1)]))
    assert list((tmp_path / "scratch").iterdir()) == []

    deployed.write_bytes(ADD)
    [run] = executor.reference([adding(1)])
    assert run.outputs[0].tolist() == [2, 3]
    assert deployed.exists()


def test_a_full_disk_is_no_models_fault(executor):
    launcher = ("sh", "-c", 'ln -s /dev/full 0.out; exec "$@"', "sh")
    executor = replace(executor, site=replace(executor.site, launcher=launcher))
    with pytest.raises(DeviceFault, match="No space left"):
        list(executor.reference([adding(1)]))


def test_a_scratch_folder_that_cannot_be_made_is_the_devices_fault(executor, tmp_path):
    (tmp_path / "scratch").touch()
    with pytest.raises(DeviceFault, match="`workdir`"):
        list(executor.reference([adding(1)]))


@pytest.mark.parametrize(
    ("python", "words"),
    [
        (["/no/such/python"], "/no/such/python exited with status 127"),
        ([sys.executable, "-S"], "has no TFLite. Install tflite-runtime"),
        (["true"], "exited with status 0 before it loaded TFLite"),
    ],
)
def test_a_runner_that_cannot_start_says_why(python, words, executor):
    executor = replace(executor, command=[*python, str(PYTHON_RUNNER)])
    for attempt in (lambda: version_of(executor), lambda: list(executor.reference([adding(1)]))):
        with pytest.raises(RuntimeFault, match=words) as caught:
            attempt()
        assert caught.value.cause == "runner-cannot-start"


def test_a_broken_tflite_is_not_a_missing_one(executor, tmp_path):
    (tmp_path / "tflite_runtime.py").write_text("import a_lost_library")
    command, env = [sys.executable, str(PYTHON_RUNNER)], [("PYTHONPATH", "{bundle}")]
    with pytest.raises(RuntimeFault, match=r"has tflite_runtime, but .*a_lost_library"):
        runtime_version(executor.shell, executor.site, command, env)


def test_a_slow_start_may_take_as_long_as_the_timeout(executor, monkeypatch):
    monkeypatch.setattr(executor_module, "_START_UP", 0.1)
    slow = replace(executor, command=["sh", "-c", 'sleep 0.5; exec "$@"', "sh", *executor.command])
    assert runtime_version(slow.shell, slow.site, slow.command, (), slow.timeout)
    [run] = slow.reference([adding(1)])
    assert run.outputs[0].tolist() == [2, 3]
    with pytest.raises(RuntimeFault, match="raise `timeout`"):
        list(replace(slow, timeout=0.1).reference([adding(1)]))
