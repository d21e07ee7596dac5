"""Loading and writing model bundles."""

import random
import re
from pathlib import Path

import numpy as np
import pytest
from ai_edge_litert import schema_py_generated as schema
from ai_edge_litert.interpreter import Interpreter

from farm.config import ModelSource, Tolerance
from farm.config.tolerances import PRESETS
from farm.core.errors import UsageError
from farm.engine.workloads.models import SelectedModels
from farm.models.builder import Operator, Tensor, build_model
from farm.models.bundle import load_model, write_model_bundle
from farm.models.bundle.manifest import InputSection, Manifest, OutputSection
from farm.models.graph import Graph, InvalidModel, pack
from tests.models.networks import chain

REFERENCE = (Path(__file__).parents[2] / "docs/model-bundles.md").read_text(encoding="utf-8")


def two_ways():
    """Inputs `image` [?, 2] and `mask` [1, 2]; outputs `scores`, their sum, and `boxes`, -mask."""
    image, mask = Tensor((1, 2)), Tensor((1, 2))
    operators = [
        Operator("ADD", [image, mask], Tensor((1, 2))),
        Operator("NEG", [mask], Tensor((1, 2))),
    ]
    model = Graph(build_model(operators)).unpack()
    tensors = model.subgraphs[0].tensors
    for tensor, name in zip(tensors, ["image", "mask", "scores", "boxes"], strict=True):
        tensor.name = name
    tensors[0].shapeSignature = tensors[2].shapeSignature = [-1, 2]
    return pack(model)


def with_signatures():
    """`first` negates. `second` is ABS, in a subgraph of its own."""
    model, other = (
        Graph(build_model([Operator(name, [Tensor((2,))], Tensor((2,)))])).unpack()
        for name in ("NEG", "ABS")
    )
    other.subgraphs[0].operators[0].opcodeIndex = 1
    model.operatorCodes += other.operatorCodes
    model.subgraphs += other.subgraphs
    model.signatureDefs = []
    for index, key in enumerate(["first", "second"]):
        signature, x, y = schema.SignatureDefT(), schema.TensorMapT(), schema.TensorMapT()
        x.name, y.name, y.tensorIndex = "x", "y", 1
        signature.signatureKey, signature.subgraphIndex = key, index
        signature.inputs, signature.outputs = [x], [y]
        model.signatureDefs.append(signature)
    return model


def run(bundle):
    interpreter = Interpreter(model_content=bundle.graph.data)
    interpreter.allocate_tensors()
    for tensor, values in zip(bundle.graph.inputs, bundle.inputs, strict=True):
        interpreter.set_tensor(tensor.index, values)
    interpreter.invoke()
    return [interpreter.get_tensor(tensor.index).tolist() for tensor in bundle.graph.outputs]


@pytest.fixture
def load(tmp_path):
    def load(text, model=None):
        (tmp_path / "net.tflite").write_bytes(model or two_ways())
        (tmp_path / "two.txt").write_text("1 -2")
        (tmp_path / "six.txt").write_text("1 2 3 4 5 6")
        (tmp_path / "model.yaml").write_text(text)
        return load_model(ModelSource("net", tmp_path))

    return load


@pytest.fixture
def load_bare(tmp_path):
    def load_bare(data):
        (tmp_path / "bare.tflite").write_bytes(data)
        return load_model(ModelSource("bare", tmp_path / "bare.tflite"))

    return load_bare


def test_an_empty_model_yaml_is_like_a_bare_file(load, load_bare):
    folder, reseeded, bare = load("# nothing yet\n"), load("seed: 1"), load_bare(two_ways())
    assert folder.graph.data == bare.graph.data == two_ways()
    assert run(folder) == run(bare) != run(reseeded)
    assert (bare.expected, bare.tolerances, bare.min_delegated) == ({}, {}, 0)


@pytest.mark.parametrize(
    "inputs",
    [
        "{mask: two.txt, image: {file: six.txt, type: Float}}",
        "{1: two.txt, 0: {file: six.txt, shape: [3, 2]}}",
        "[six.txt, two.txt]",
    ],
)
def test_a_dynamic_shape_is_baked_in(load, inputs):
    bundle = load(f"inputs: {inputs}\noutputs: {{scores: six.txt}}")
    assert run(bundle) == [[[2, 0], [4, 2], [6, 4]], [[-1, 2]]]
    assert bundle.expected[0].shape == (3, 2)


def test_the_example_in_the_reference(load, tmp_path):
    [example] = re.findall(r"```yaml\n(.*?)```", REFERENCE, re.DOTALL)
    (tmp_path / "mask.txt").write_text("1 0")
    np.save(tmp_path / "boxes.npy", [-1, 0])
    bundle = load(example)
    image, _ = bundle.inputs
    assert image.shape == (4, 2) and 0 <= image.min() < image.max() <= 1
    assert bundle.expected[1].tolist() == run(bundle)[1]
    assert bundle.tolerances == {0: Tolerance(atol=0.01), 1: PRESETS["fp16"]}
    assert (bundle.delegate_options, bundle.min_delegated) == ((("reduce-fp32-to-fp16", "1"),), 0.9)


def test_the_reference_has_every_key_and_preset():
    keys = {key for each in (Manifest, InputSection, OutputSection) for key in each.model_fields}
    assert {key for key in (*keys, *PRESETS) if f"`{key}`" not in REFERENCE} == set()


@pytest.mark.parametrize(("key", "result"), [("first", [-1, 2]), ("second", [1, 2])])
def test_a_signature_is_baked_in(load, key, result):
    text = f"signature: {key}\ninputs: {{x: two.txt}}\noutputs: {{y: two.txt}}"
    assert run(load(text, pack(with_signatures()))) == [result]


def test_calls_follow_the_subgraphs_that_a_signature_moves(load):
    model = with_signatures()
    call = model.subgraphs[1].operators[0]
    call.builtinOptionsType, call.builtinOptions = (
        schema.BuiltinOptions.IfOptions,
        schema.IfOptionsT(),
    )
    call.builtinOptions.elseSubgraphIndex = 1
    baked = load("signature: second", pack(model)).graph.unpack()
    options = baked.subgraphs[0].operators[0].builtinOptions
    assert (options.thenSubgraphIndex, options.elseSubgraphIndex) == (1, 0)


@pytest.mark.parametrize(
    ("text", "line", "says"),
    [
        ("seed: 1\ninput: two.txt", 2, "Did you mean `inputs`"),
        ("inputs:\n  mask: two.txt\n  imgae: two.txt", 3, "Did you mean `image`"),
        ("inputs:\n- two.txt\n- two.txt\n- two.txt", 4, "no such input"),
        ("inputs:\n  mask: two.txt\n  1: two.txt", 3, "already at"),
        ("inputs:\n  mask: six.txt", 2, "six.txt: holds 6 values, but [1, 2] takes 2"),
        ("inputs:\n- two.txt\n- six.txt", 3, "holds 6 values"),
        ("inputs:\n- two.txt\n- fiel: six.txt", 3, "Did you mean `file`"),
        ("inputs:\n  mask: gone.npy", 2, "gone.npy: cannot be read"),
        ("inputs:\n  mask: {shape: [3, 2]}", 2, "the model takes [1, 2]"),
        ("outputs:\n  boxes: {shape: [3, 2]}", 2, "`shape` describes a file"),
        ("inputs:\n  image: {shape: [2000000000, 2]}", 2, "past the limit"),
        ("inputs:\n  image: {range: [1, 0]}", 2, "the lower first"),
        ("inputs:\n  image: {range: [1e39, 1e40]}", 2, "it holds only"),
        ("inputs:\n  image: {range: [0, 1], file: two.txt}", 2, "Remove it"),
        ("inputs:\n  image: {type: float}", 2, "Add `file`"),
        ("inputs:\n  image: {file: two.txt, type: qsymm8}", 2, "Did you mean `qsymms8`"),
        ("outputs:\n  boxes: six.txt", 2, "holds 6 values"),
        ("outputs:\n  boxes:\n    tolerance: fp61", 3, "Did you mean `fp16`"),
        ("signature: serve", 1, "It has none"),
        ("min_delegated: 80", 1, "80% or 0.8"),
        ("delegate_options: {backends: CpuRef}", 1, "farm sets this"),
    ],
)
def test_a_mistake_gives_its_line_and_a_remedy(load, text, line, says):
    with pytest.raises(InvalidModel, match=f"model.yaml:{line}: ") as caught:
        load(text)
    assert says in str(caught.value)


def test_one_of_several_models_must_be_named(load, tmp_path):
    (tmp_path / "other.tflite").write_bytes(chain(1))
    with pytest.raises(InvalidModel, match="Name one with `model`"):
        load("")
    assert load("model: other.tflite").graph.data == chain(1)


def test_a_string_input_is_refused_by_name(load_bare):
    with pytest.raises(InvalidModel, match=r"bare.tflite: input 0 .*its type is string"):
        load_bare(build_model([Operator("SHAPE", [Tensor((1,), "string")], Tensor((1,), "int32"))]))


def test_a_string_output_is_refused_by_name(load_bare):
    with pytest.raises(InvalidModel, match=r"bare.tflite: output 0 .*its type is string"):
        load_bare(build_model([Operator("CAST", [Tensor((1,))], Tensor((1,), "string"))]))


def test_a_model_cut_anywhere_is_refused_by_name(load_bare):
    whole = two_ways()
    for length in range(len(whole.rstrip(b"\0"))):
        with pytest.raises(InvalidModel, match=r"bare\.tflite is"):
            load_bare(whole[:length])


def test_a_damaged_model_loads_or_is_refused_by_name(load_bare):
    dice, refused = random.Random(0), 0
    for whole in (two_ways(), pack(with_signatures())):
        for _ in range(75):
            damaged = bytearray(whole)
            damaged[dice.randrange(len(whole))] = dice.choice([0, 1, 4, 128, 255])
            try:
                load_bare(damaged)
            except InvalidModel as error:
                assert "bare.tflite" in str(error)
                refused += 1
    assert refused > 25


@pytest.mark.parametrize(
    "tolerance", [None, *PRESETS.values(), Tolerance(rtol=1e-7), Tolerance(steps=2)]
)
def test_a_written_bundle_reads_back_the_same(tmp_path, tolerance):
    inputs = [np.array([[np.nan, 1e-40]], "float32"), np.array([[1, -np.inf]], "float32")]
    expected = [np.zeros((0, 2), "float32"), np.array(7, "float32")]
    options = (("z", "1"), ("a", "x: é #"))
    keys = {"delegate_options": options, "tolerance": tolerance, "note": "a\0\nseed: b\u2028c"}
    write_model_bundle(tmp_path / "new", two_ways(), inputs, expected, **keys)

    bundle = load_model(ModelSource("new", tmp_path / "new"))
    assert (bundle.graph.data, bundle.delegate_options) == (two_ways(), options)
    assert bundle.tolerances == (dict.fromkeys([0, 1], tolerance) if tolerance else {})
    for got, want in zip(
        [*bundle.inputs, *bundle.expected.values()], inputs + expected, strict=True
    ):
        np.testing.assert_array_equal(got, want, strict=True)
    with pytest.raises(UsageError, match="not empty"):
        write_model_bundle(tmp_path / "new", chain(1), [], [])


def test_the_hash_by_which_a_stored_run_knows_its_models_stays_the_same(tmp_path):
    relu = Operator("RELU", [Tensor((2,))], Tensor((2,)))
    (tmp_path / "net.tflite").write_bytes(build_model([relu]))
    keys = "tolerance: {atol: 0.5}\ndelegate_options: {a: b}\nmin_delegated: 50%\n"
    (tmp_path / "model.yaml").write_text(keys)
    selected = SelectedModels([ModelSource(name="net", path=tmp_path)])
    assert selected.hash == "89c4d0892783f67592f687fceb2cd445"
