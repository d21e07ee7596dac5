import pytest

from farm.core.criteria import Cause, Expectation
from farm.core.errors import ConfigError
from farm.core.results import Blame, Outcome


@pytest.fixture
def known(write, load):
    def known(text):
        write("known.yaml", text)
        return load("expectations: known.yaml").criteria.expectations

    return known


def test_an_entry_keeps_its_globs_as_typed_and_its_line(known):
    text = (
        "# old\n- when: {tflite: 2.10, name: [A, B]}\n  reason: no\n  outcome: Failed\n  cause: x"
    )
    assert known(text) == (
        Expectation(
            "no",
            "known.yaml:2",
            tflite=("2.10",),
            name=("A", "B"),
            outcomes=(Outcome.FAILED,),
            causes=("x",),
        ),
    )


@pytest.mark.parametrize("text", ["", "# nothing yet\n", "[]", "---\n"])
def test_the_file_may_be_empty(known, text):
    assert known(text) == ()


@pytest.mark.parametrize(
    ("text", "complaint"),
    [
        ("- when: {}", "`reason` is missing"),
        ("- reason: r", "`when` is missing"),
        ("- {when: {}, reason: r, outcome: not_run}", "nothing excuses `not_run`"),
        ("- {when: {}, reason: r, outcome: crash}", "Did you mean `crashed`?"),
        ("- {when: {case: A}, reason: r}", "unknown key 'case'"),
        ("when: {}\nreason: r", "expected a list"),
    ],
)
def test_a_mistake_in_an_entry_is_located(known, text, complaint):
    with pytest.raises(ConfigError, match=r"known\.yaml:1: ") as caught:
        known(text)
    assert complaint in str(caught.value)


def test_a_missing_file_is_blamed_on_the_line_that_names_it(refusal):
    assert "farm.yaml:1: expectations: there is no" in str(refusal("expectations: known.yaml"))


def test_a_cause_needs_only_an_id_and_a_pattern(load):
    config = load("causes: [{id: a, pattern: x}, {id: b, pattern: [y, z], blame: Device}]")
    assert config.criteria.causes == (
        Cause("a", None, "", patterns=("x",)),
        Cause("b", Blame.DEVICE, "", patterns=("y", "z")),
    )


@pytest.mark.parametrize(
    ("causes", "complaint"),
    [
        ("{id: a, pattern: 'free('}", "not a regular expression"),
        ("{id: a, pattern: 'x|'}", "matches every output"),
        ("{id: a, pattern: x, blame: delgate}", "Did you mean `delegate`?"),
        ("{id: a, pattern: x}, {id: a, pattern: y}", "'a' is there twice"),
    ],
)
def test_a_mistake_in_a_cause_is_refused(refusal, causes, complaint):
    assert complaint in str(refusal(f"causes: [{causes}]"))
