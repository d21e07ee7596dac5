"""The runner in C with a real TFLite library, held against the runner in Python."""

import subprocess

import numpy as np
import pytest
from ai_edge_litert import schema_py_generated as schema
from msgspec.structs import replace

from farm.core.errors import RuntimeFault
from farm.models.builder import Operator, Tensor, build_model, constant
from farm.models.execution import Stage, Trial
from farm.models.graph import Graph
from farm.models.running.executor import runtime_version
from tests.demo.delegates import example_delegate
from tests.lab.compilers import compile_cxx
from tests.lab.tflite_library import LIBRARY, tflite_library
from tests.models.executors import local_executor, native_runner
from tests.models.networks import chain, edited, half_weights, int8_chain, network, with_subgraphs
from tests.project import FIXTURES, NATIVE

CPU_REF = {"backends": "CpuRef"}


def trial(model, timed=False):
    random = np.random.default_rng(0)
    inputs = [
        (random.uniform(-1, 1, each.shape) * (1 if each.dtype == "float32" else 100))
        for each in Graph(model).inputs
    ]
    types = [each.dtype for each in Graph(model).inputs]
    return Trial(
        model, [np.asarray(x).astype(t) for x, t in zip(inputs, types, strict=True)], timed
    )


def list_an_unused_operator(model):
    code = schema.OperatorCodeT()
    code.builtinCode = code.deprecatedBuiltinCode = schema.BuiltinOperator.CONV_2D
    model.operatorCodes.append(code)


def make_custom(model):
    [code] = model.operatorCodes
    code.builtinCode = code.deprecatedBuiltinCode = schema.BuiltinOperator.CUSTOM
    code.customCode = "NoSuchKernel"


def loop():
    """WHILE doubles a number up to 1000, with kernels that only its two subgraphs use."""
    start = Tensor((1,))
    condition = [Operator("LESS", [start, constant([1000])], Tensor((1,), "bool"))]
    body = [Operator("MUL", [start, constant([2])], Tensor((1,)), "MulOptions")]
    subgraphs = {"condSubgraphIndex": 1, "bodySubgraphIndex": 2}
    operators = [
        Operator("ABS", [Tensor((1,))], start),
        Operator("WHILE", [start], Tensor((1,)), "WhileOptions", subgraphs),
    ]
    return with_subgraphs(*map(build_model, (operators, condition, body)))


def many_types():
    types = ("float32", "int32", "uint8", "int64", "bool", "int16", "complex64")
    source = Tensor((2, 3), "uint8")
    casts = [Operator("CAST", [source], Tensor((2, 3), name)) for name in types]
    scalar = Operator("NEG", [Tensor(())], Tensor(()))
    empty = Operator("NEG", [Tensor((0, 2))], Tensor((0, 2)))
    return build_model([*casts, scalar, empty])


def sized_by_its_values():
    flags = Tensor((16,), "bool")
    positive = Operator("GREATER", [Tensor((16,)), constant([0])], flags)
    return build_model([positive, Operator("WHERE", [flags], Tensor((1, 1), "int64"))])


def division_by_zero():
    operands = [Tensor((2,), "int32"), constant([0, 0], "int32")]
    return build_model([Operator("FLOOR_DIV", operands, Tensor((2,), "int32"))])


SOUND = {
    "float": chain(50, odd_one="TANH", at=25),
    "int8": int8_chain(1),
    "two partitions": network("ADD", "SIN", "SUB"),
    "nothing to delegate": network("SIN"),
    "fp16 weights": half_weights(),
    "an unused operator code": edited(network("ADD"), list_an_unused_operator),
    "subgraphs": loop(),
    "many types": many_types(),
    "a partition of over 4 kB": chain(900),
}
BROKEN = [
    (edited(network("TANH"), make_custom), Stage.PREPARE, "NoSuchKernel"),
    (division_by_zero(), Stage.INVOKE, "Division by 0"),
]


@pytest.fixture
def both(tmp_path):
    """What the runners in C and in Python make of the same trials, in pairs."""

    def run(trials, delegate="none", options=CPU_REF, **keys):
        runs = []
        for command in (native_runner(), None):
            with local_executor(
                tmp_path, "2.9", delegate, options, command=command, **keys
            ) as executor:
                runs.append(list(executor.delegated(trials)))
        return list(zip(*runs, strict=True))

    return run


@pytest.mark.parametrize("delegated", [False, True])
def test_both_runners_give_the_same_executions(both, delegated):
    delegate = example_delegate(NATIVE) if delegated else "none"
    pairs = dict(zip(SOUND, both([*map(trial, SOUND.values())], delegate), strict=True))
    for name, (c, python) in pairs.items():
        assert (c.failure, python.failure, c.latency) == (None, None, None), name
        assert c.partitions == python.partitions, name
        for got, want in zip(c.outputs, python.outputs, strict=True):
            assert (got.dtype, got.shape) == (want.dtype, want.shape), name
            # Their TFLites are of different versions.
            np.testing.assert_allclose(got, want, atol=1e-4, err_msg=name)
    assert len(pairs["two partitions"][0].partitions) == (2 if delegated else 0)


def test_both_runners_give_the_stage_and_the_words_of_tflite_and_go_on(both):
    trials = [trial(model) for model, _, _ in BROKEN]
    *failures, last = both([*trials, trial(network("ADD"))])
    for pair, (_, stage, words) in zip(failures, BROKEN, strict=True):
        for run in pair:
            assert (run.failure.stage, run.failure.ending) == (stage, None)
            assert words in run.failure.reason
    assert [run.failure for run in last] == [None, None]


def test_both_runners_refuse_bad_files_and_a_kernel_from_the_future(both):
    good = trial(network("ADD"))
    future = edited(good.model, lambda model: setattr(model.operatorCodes[0], "version", 99))
    stages = {
        replace(good, model=b"This is no model. " * 9): Stage.LOAD,
        replace(good, model=future): Stage.LOAD,
        replace(good, inputs=[np.zeros(15, "float32")]): Stage.INVOKE,
        replace(good, inputs=[np.zeros(17, "float32")]): Stage.INVOKE,
    }
    pairs = both(list(stages))
    for pair, stage in zip(pairs, stages.values(), strict=True):
        assert [(run.failure.stage, run.failure.ending) for run in pair] == [(stage, None)] * 2
    assert all("version '99'" in run.failure.reason for run in pairs[1])


def test_a_dynamic_output_runs_in_tflite_and_is_the_reason_for_a_refusal(both):
    dynamic = trial(sized_by_its_values())
    [pair] = both([dynamic])
    for run in pair:
        np.testing.assert_array_equal(run.outputs, [np.argwhere(dynamic.inputs[0] > 0)])

    [pair] = both([dynamic], example_delegate(NATIVE))
    for run in pair:
        assert run.failure.stage is Stage.PREPARE
        assert "only supports static-sized tensors" in run.failure.reason


def test_both_runners_time_a_trial_and_keep_its_outputs(both):
    for once, timed in zip(*both([trial(chain(6)), trial(chain(6), timed=True)]), strict=True):
        assert timed.latency > 0
        np.testing.assert_array_equal(timed.outputs, once.outputs)


def test_both_runners_give_the_reason_why_no_delegate_was_made(both, tmp_path):
    trials = [trial(network("ADD"))]
    for delegate, options, words in [
        (example_delegate(NATIVE), {**CPU_REF, "no such; option": "%s"}, "no such; option"),
        (tmp_path / "absent.so", {}, "absent.so: cannot open shared object file"),
        ("libm.so.6", {}, "undefined symbol: tflite_plugin_create_delegate"),
    ]:
        [pair] = both(trials, delegate, options)
        for run in pair:
            assert run.failure.stage is Stage.CREATE
            assert words in run.failure.reason


@pytest.mark.parametrize(
    ("fault", "operator", "signal"),
    [
        ("refuses-logistic", "LOGISTIC", None),
        ("crashes-softmax", "SOFTMAX", "SIGSEGV"),
        ("hangs-softmax", "SOFTMAX", "SIGKILL"),
    ],
)
def test_both_runners_lose_only_the_trial_that_a_delegate_fails(both, fault, operator, signal):
    trials = [trial(network("ADD", operator)), trial(network("ADD"))]
    limit = 2 if fault == "hangs-softmax" else 60
    (c, python), after = both(trials, example_delegate(NATIVE, fault), timeout=limit)
    assert (c.failure.stage, c.partitions) == (python.failure.stage, python.partitions)
    for run in (c, python):
        assert (run.failure.ending and run.failure.ending.signal) == signal
        assert signal or operator in run.failure.reason
    assert [len(run.outputs) for run in after] == [1, 1]


def test_a_default_delegate_runs_only_as_xnnpack(tmp_path):
    linked = [str(tflite_library() / LIBRARY), str(example_delegate(NATIVE, "wrong-tanh"))]
    flags = ["-shared", "-fPIC", "-Wl,--no-as-needed", *linked]
    library = compile_cxx([FIXTURES / "default_delegate.cpp"], flags=flags, name="libtflite.so")
    tanh = trial(network("TANH"))
    with local_executor(tmp_path, delegate="xnnpack", command=native_runner(library)) as executor:
        [reference], [xnnpack] = executor.reference([tanh]), executor.delegated([tanh])
    assert (len(reference.partitions), len(xnnpack.partitions)) == (0, 1)
    assert np.allclose(reference.outputs, np.tanh(tanh.inputs), atol=1e-5)
    assert not np.allclose(xnnpack.outputs, np.tanh(tanh.inputs), atol=1e-5)


def test_a_library_without_xnnpack_says_so(tmp_path):
    if b"TfLiteXNNPackDelegateCreate" in (tflite_library() / LIBRARY).read_bytes():
        pytest.skip("Debian's TFLite has gained XNNPACK")
    with local_executor(tmp_path, delegate="xnnpack", command=native_runner()) as executor:
        [run] = executor.delegated([trial(network("ADD"))])
    assert run.failure.stage is Stage.CREATE
    assert "has no XNNPACK" in run.failure.reason


@pytest.mark.parametrize(
    ("library", "words"),
    [("absent.so", "cannot open shared object"), ("libm.so.6", "undefined symbol: TfLiteVersion")],
)
def test_a_library_that_is_no_tflite_keeps_the_runner_from_starting(tmp_path, library, words):
    with (
        local_executor(tmp_path, command=native_runner(library)) as executor,
        pytest.raises(RuntimeFault, match=words),
    ):
        runtime_version(executor.shell, executor.site, executor.command, ())


@pytest.mark.parametrize(
    ("files", "fault"),
    [
        (["absent", "in", "out"], "No such file or directory: absent"),
        (["model", "absent", "out"], "No such file or directory: absent"),
        (["model", "in", "/dev/full"], "No space left on device: /dev/full"),
    ],
)
def test_trouble_with_a_file_is_the_device_s_fault(tmp_path, files, fault):
    (tmp_path / "model").write_bytes(network("ADD"))
    (tmp_path / "in").write_bytes(bytes(64))
    command = [*native_runner(), "MARK", "none", "0", *files, "1"]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert (done.returncode, done.stdout.splitlines()[-1]) == (1, f"@MARK fault {fault}")


@pytest.mark.parametrize("words", ["", "M none", "M none -1", "M none 1 key", "M none 0 a b c"])
def test_wrong_arguments_get_the_usage(words):
    done = subprocess.run([*native_runner(), *words.split()], capture_output=True, text=True)
    assert (done.returncode, done.stderr[:6]) == (2, "usage:")
