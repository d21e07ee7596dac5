"""The settings that a case ends up with."""

import pytest

from farm.config import CaseSettings
from farm.core.cells import Case, Cell, Kind

CELL = Cell("desktop", "2.7", "CpuRef")
PROD = Case.named(Kind.TEST, "Prod[fp32]", suite="Reduce_CpuRefTests")


def test_later_overrides_win_key_by_key(load):
    config = load("""
        timeout: 1m
        targets:
          desktop: {transport: local, platform: linux-amd64, backends: CpuRef, env: {B: b, C: c}}
        overrides:
          - {when: {}, timeout: 2m, retries: 3, env: {A: first, B: '{bundle}'}}
          - {when: {name: prod*}, retries: 0, env: {A: last}}
    """)
    env = (("A", "last"), ("B", "{bundle}"), ("C", "c"))
    assert config.settings(CELL, PROD) in {CaseSettings(120, 0, env, None)}
    assert config.settings(CELL, Case.named(Kind.TEST, "Sum")).retries == 3


@pytest.mark.parametrize(
    ("when", "applies"),
    [
        ("target: DESK*", True),
        ("backend: Cpu", False),
        ("tflite: [2.5, 2.7]", True),
        ("tflite: 2.70", False),
        ("backend: Cpu???, kind: test", True),
        ("backend: Cpu???, kind: model", False),
        ("suite: '*cpuref*'", True),
        ("suite: Prod*", False),
        ("name: 'Prod[fp32]'", True),
    ],
)
def test_when(load, when, applies):
    config = load(f"overrides: {{when: {{{when}}}, skip: broken}}")
    assert config.settings(CELL, PROD).skip == ("broken" if applies else None)


def test_a_later_override_brings_a_case_back(load):
    config = load("overrides: [{when: {}, skip: all}, {when: {name: Prod*}, skip: false}]")
    assert config.settings(CELL, PROD).skip is None
    assert config.settings(CELL, Case.named(Kind.TEST, "Sum")).skip == "all"


@pytest.mark.parametrize(
    ("overrides", "reason"),
    [
        ("{when: {tflite: 2.7}, skip: a}", "a"),
        ("{when: {tflite: 2.5}, skip: a}", None),
        ("{when: {kind: model}, skip: a}", None),
        ("{when: {suite: '*', name: [b, '*']}, skip: a}", "a"),
        ("{when: {name: b}, skip: a}", None),
        ("{when: {}, skip: a}, {when: {}, skip: b}", "b"),
        ("{when: {}, skip: a}, {when: {}, timeout: 1}", "a"),
        ("{when: {}, skip: a}, {when: {name: b}, skip: b}", "a"),
        ("{when: {}, skip: a}, {when: {name: b}, skip: false}", None),
        ("{when: {}, skip: a}, {when: {backend: other}, skip: false}", "a"),
        ("{when: {name: b}, skip: false}, {when: {}, skip: a}", "a"),
    ],
)
def test_a_cell_is_skipped_only_if_every_possible_test_is(load, overrides, reason):
    assert load(f"overrides: [{overrides}]").skip_reason(CELL, Kind.TEST) == reason
