"""Which changes in a model's delegated operators are news."""

import pytest

from farm.analysis.changes import ChangeKind
from farm.core.cells import Case, Kind
from farm.core.criteria import Criteria
from farm.core.results import Flag
from farm.reports.diff import render_markdown
from tests.nights import crashed, failed, open_nights, passed

NET = Case.named(Kind.MODEL, "net")
STRICT = Criteria(fail_on=(Flag.LESS_DELEGATED,))


@pytest.fixture
def nights(tmp_path):
    yield from open_nights(tmp_path)


def model(left, total=9, hash="a", end=passed, **fields):
    details = {"total_ops": total, "delegated_ops": total - sum(left.values())}
    details |= {"fallback_ops": left} | ({"model_hash": hash} if hash else {})
    return end(NET, details=details, **fields)


@pytest.mark.parametrize(
    ("earlier", "now", "fell_back"),
    [
        ([model({"PAD": 1})], model({"PAD": 3, "SIN": 1}), "PAD (2), SIN (1)"),
        ([model({"PAD": 2})], model({"CONV_2D": 1}), "CONV_2D (1)"),
        ([model({}), crashed(NET)], model({"PAD": 1}), "PAD (1)"),
        ([model({}, hash=None)], model({"PAD": 1}), "PAD (1)"),
        ([model({"PAD": 2})], model({"PAD": 1}), None),
        ([model({}), model({"PAD": 1})], model({"PAD": 1}), None),
        ([model({})], model({"PAD": 1}, hash="b"), None),
        ([model({}, hash=None)], model({"PAD": 1}, total=10), None),
        ([model({})], crashed(NET), None),
    ],
)
def test_what_fell_back(nights, earlier, now, fell_back):
    for result in (*earlier, now):
        nights.run(result)

    changes = nights.diff().changes[ChangeKind.LESS_DELEGATED]

    assert [each.why.partition("Fell back: ")[2] for each in changes] == [fell_back] * bool(
        fell_back
    )


def test_arm_nn_s_reasons_are_given_under_tflite_s_names(nights):
    output = (
        "WARNING: CONV2D: not supported by armnn: in validate: F16 is not supported\r\n"
        "WARNING: ACTIVATION: not supported by armnn: no such function\n"
        "WARNING: PAD: not supported by armnn\n"
        "ERROR: Operator PAD [34] is not supported by armnn_delegate.\n"
    )
    nights.run(model({}))
    nights.run(model({"CONV_2D": 3, "TANH": 2, "PAD": 1}, output=output))

    [change] = nights.diff().changes[ChangeKind.LESS_DELEGATED]

    assert change.why.endswith(
        "CONV_2D (3: in validate: F16 is not supported), TANH (2: no such function), PAD (1)"
    )


def test_a_known_failure_excuses_no_loss_of_operators(nights):
    known = {"end": failed, "flags": (Flag.EXPECTED,), "cause": "wrong-output"}
    nights.run(model({}, **known))
    nights.run(model({"PAD": 1}, **known), criteria=STRICT)

    assert "1 case: less delegated, which" in render_markdown(nights.diff())


def test_a_model_that_also_fails_is_one_regression(nights):
    nights.run(model({}))
    nights.run(model({"PAD": 9}, end=failed, cause="not-delegated"), criteria=STRICT)

    diff = nights.diff()

    assert [
        len(diff.changes[kind]) for kind in (ChangeKind.REGRESSED, ChangeKind.LESS_DELEGATED)
    ] == [1, 1]
    assert "1 case: not-delegated" in render_markdown(diff)
