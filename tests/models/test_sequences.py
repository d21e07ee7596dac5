"""The inputs of a sequence, its length, and how both runners go through it."""

import subprocess
from itertools import pairwise

import numpy as np
import pytest

from farm.config import ModelSource
from farm.models.builder import Operator, Tensor, build_model
from farm.models.bundle import load_model
from farm.models.compare import compare
from farm.models.execution import Trial
from farm.models.findings import Comparison
from farm.models.graph import Graph, InvalidModel
from farm.models.sequences import last_to_check, sequence_length
from tests.models.executors import local_executor, native_runner, python_runner
from tests.models.stateful import recurrent, streaming

both_runners = pytest.mark.parametrize("runner", [native_runner, python_runner])


def negating(size):
    return build_model([Operator("NEG", [Tensor((size,))], Tensor((size,)))])


def loaded(folder, model, settings):
    (folder / "model.tflite").write_bytes(model)
    (folder / "model.yaml").write_text(settings)
    return load_model(ModelSource("model", folder))


def test_even_one_bool_differs_each_time_and_a_given_input_never(tmp_path):
    flags = [Tensor((), "bool") for _ in range(3)]
    (tmp_path / "true.txt").write_text("1")
    model = build_model([Operator("LOGICAL_OR", flags[:2], flags[2])])
    bundle = loaded(tmp_path, model, "inputs: {1: true.txt}")
    seeded, given = zip(bundle.inputs, *bundle.later_inputs(20), strict=True)
    assert all(before != after for before, after in pairwise(seeded))
    assert given == (True,) * 20


@pytest.mark.parametrize(
    ("entry", "words"),
    [
        ("{later: [two.txt]}", "follows the first invocation's `file`"),
        ("{file: two.txt, later: [three.txt]}", "three.txt: holds 3 values"),
    ],
)
def test_later_files_must_fit(tmp_path, entry, words):
    (tmp_path / "two.txt").write_text("1 2")
    (tmp_path / "three.txt").write_text("1 2 3")
    with pytest.raises(InvalidModel, match=words):
        loaded(tmp_path, negating(2), f"inputs: [{entry}]")


def test_state_makes_a_sequence_longer_and_size_shorter():
    models = [recurrent("RNN"), streaming(), *map(negating, (4, 100_000, 10**6, 10**7))]
    assert [sequence_length(Graph(model)) for model in models] == [20, 20, 8, 5, 3, 2]


@both_runners
def test_each_invocation_has_its_own_inputs_and_outputs(tmp_path, runner):
    one, two, three = ([np.float32([value])] for value in (1, 2, 3))
    trials = [
        Trial(negating(1), one, timed=True, later=[two, two, three, three]),
        Trial(negating(1), two, later=[two]),
        Trial(negating(1), three),
    ]
    with local_executor(tmp_path, command=runner()) as executor:
        runs = list(executor.reference(trials))
    got = [[output.item() for [output] in run.sequence] for run in runs]
    assert got == [[-1, -2, -2, -3, -3], [-2, -2], [-3]]
    assert not any(run.single for run in runs)


@both_runners
def test_a_runner_ignores_a_setting_of_a_later_farm_and_sends_an_earlier_nothing_new(
    tmp_path, runner
):
    (tmp_path / "model").write_bytes(negating(1))
    (tmp_path / "in").write_bytes(bytes(4))

    def said(runs):
        command = [*runner(), "M", "none", "0", "model", "in", "out", runs]
        return subprocess.run(command, cwd=tmp_path, capture_output=True, text=True).stdout

    assert "knows" not in said("2")
    later = said("1,unheard_of=3,sequence=2,least=2")
    assert "@M knows sequence least later budget\n" in later
    assert later.count("@M output") == 2


@pytest.mark.parametrize(
    ("size", "errors", "last"),
    [(4, [3, 4, 3, 2], 4), (10**6, [3, 4, 3, 2], 1), (10**6, [3, 4, 30, 31], 3)],
)
def test_a_large_model_is_checked_for_drift_only_until_its_error_has_grown(size, errors, last):
    graph = Graph(negating(size))
    [tensor], zero = graph.outputs, np.zeros(1, "float32")
    wrong = [
        Comparison(0, tensor, None, compare(zero + error, zero, tensor), "TFLite's own", invocation)
        for invocation, error in enumerate(errors, 1)
    ]
    assert last_to_check(graph, wrong) == last
