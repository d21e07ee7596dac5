"""The keys for models: which there are, and how they run."""

import pytest

from farm.config import ModelSource, Tolerance
from farm.core.cells import Case, Cell, Kind

CELL = Cell("desktop", "2.7", "CpuRef")
NET = Case.named(Kind.MODEL, "net")


@pytest.fixture
def models(write, tmp_path):
    for name in [
        "a.v2.tflite",
        "B.TFLITE",
        "README.md",
        "._a.tflite",
        "c/model.yaml",
        "c/m.tflite",
    ]:
        write(f"models/{name}", "")
    return tmp_path / "models"


@pytest.mark.parametrize(
    "globs", ["models/*", "models/**", "[models/*/, models/*]", "[models/*.*, models/*/model.yaml]"]
)
def test_each_model_is_found_once(load, models, globs):
    assert sorted(load(f"models: {globs}").models, key=lambda each: each.name) == [
        ModelSource("B", models / "B.TFLITE"),
        ModelSource("a.v2", models / "a.v2.tflite"),
        ModelSource("c", models / "c"),
    ]


def test_names_must_differ(refusal, write, models):
    write("more/C.tflite", "")
    error = refusal("models:\n- models/*\n- more/*")
    assert error.line == 3
    assert f"{models / 'c'} and" in str(error)


def test_a_folder_without_its_model_yaml_is_not_dropped_unnoticed(refusal, load, write, models):
    write("models/d/net.tflite", "")
    assert "holds net.tflite but no model.yaml" in str(refusal("models: models/*"))
    assert len(load("models: [models/*, models/d/*]").models) == 4


def test_defaults(load):
    config = load("models:\ndelegate_options:")
    settings = config.settings(CELL, NET)
    assert (config.models, config.delegate) == ((), "libarmnnDelegate.so")
    assert (settings.delegate_options, settings.tolerance, settings.runtime) == ((), None, None)
    assert settings.locate == 120


def test_overrides_add_options_and_replace_the_rest(load):
    config = load("""
        delegate: XNNPACK
        delegate_options: {z: True, a: 04, m: no}
        tolerance: Exact
        locate: 1m
        runtime: python3
        targets:
          desktop: {transport: local, platform: linux-amd64, backends: CpuRef,
                    runtime: '{bundle}/{tflite}/python'}
        overrides:
          - {when: {name: net}, delegate_options: {b: x y, z: false}, tolerance: {atol: 1e-3}}
          - {when: {name: net}, locate: 0}
          - {when: {name: own}, runtime: /opt/python}
    """)
    net, own = config.settings(CELL, NET), config.settings(CELL, Case.named(Kind.MODEL, "own"))
    assert config.delegate == "xnnpack"
    assert net.delegate_options == (("z", "0"), ("a", "04"), ("m", "0"), ("b", "x y"))
    assert own.delegate_options == (("z", "1"), ("a", "04"), ("m", "0"))
    assert (net.tolerance, net.locate) == (Tolerance(atol=0.001), 0)
    assert (own.tolerance, own.locate) == (Tolerance(steps=0), 60)
    assert (net.runtime, own.runtime) == ("{bundle}/2.7/python", "/opt/python")
    assert len({net, own}) == 2


def test_steps_alone_leave_floats_their_default(load):
    assert load("tolerance: {steps: 3}").tolerance == Tolerance(atol=1e-5, peak=1e-3, steps=3)


@pytest.mark.parametrize(
    ("text", "line", "says"),
    [
        ("models:\n- nets/*", 2, "no .tflite file or folder with a model.yaml matches 'nets/*'"),
        ("models: farm.yaml", 1, "no .tflite file"),
        ("delegate: /usr/lib/libx.so", 1, "no file in the bundle"),
        ("delegate_options:\n  a: 1\n  backends: CpuAcc", 3, "farm sets this"),
        ("delegate_options: {a=1}", 1, "Write `name: value`"),
        ("delegate_options:\n  a:", 2, "has no value"),
        ("tolerance: nnapi_relaxed", 1, "Did you mean `nnapi-relaxed`"),
        ("tolerance: 0.01", 1, "{atol: 0.001"),
        ("tolerance: {}", 1, "is empty"),
        ("tolerance:\n  rtol: 1\n  atoll: 1", 3, "Did you mean `atol`"),
        ("tolerance:\n  rtol: 1\n  atol: 0,1", 3, "expected a number"),
        ("tolerance: {atol: inf}", 1, "expected a number"),
        ("tolerance: {steps: -1}", 1, "0 or more"),
        ("locate: soon", 1, "not a duration"),
        ("runtime: '{bundel}/python'", 1, "Did you mean `{bundle}`"),
        ("overrides:\n- skip: a\n  when:\n    target:\n    - d*\n    - destkop", 6, "`desktop`?"),
    ],
)
def test_a_mistake_gives_its_line_and_a_remedy(refusal, text, line, says):
    error = refusal(text)
    assert says in str(error)
    assert error.line == line
