"""`axes`, and what may use them."""

import jsonschema
import pytest
import yaml

from farm.config.json_schema import json_schema
from farm.core.cells import Case, Cell, Kind
from farm.core.history import reaches
from farm.core.selection import Selection, axis_globs

AXES = "axes:\n  release: [22.10, 23.08]\n  fast: [no, yes]\n"
CASE = Case.named(Kind.MODEL, "net")


def cell(release, fast):
    return Cell("desktop", "2.7", "CpuRef", (("fast", fast), ("release", release)))


def test_values_are_text_as_typed_and_their_order_is_the_matrixs(load):
    config = load(AXES + "tflite: 2.7")
    assert [each for each in config.cells if each.backend == "CpuRef"] == [
        cell("22.10", "no"),
        cell("22.10", "yes"),
        cell("23.08", "no"),
        cell("23.08", "yes"),
    ]
    reordered = load("axes: {fast: [yes, no], release: [23.08, 22.10]}\ntflite: 2.7")
    assert set(reordered.cells) == set(config.cells)
    assert load("axes:").cells == load("").cells


def test_each_variant_has_its_own_bundle_and_settings(load, tmp_path):
    config = load(
        AXES
        + """
bundle: {path: "b/{release}/{tflite}"}
runtime: /opt/{release}-{tflite}/python
delegate_options: {enable-fast-math: "{fast}", cache: "{bundle}/{release}"}
overrides:
  - when: {release: "23.*", fast: yes}
    env: {A: "{bundle}/{release} ${release}"}
"""
    )
    assert config.bundle_path(cell("22.10", "yes")) == tmp_path / "b/22.10/2.7"
    old, new = (config.settings(each, CASE) for each in (cell("22.10", "no"), cell("23.08", "yes")))
    assert (old.env, new.env) == ((), (("A", "{bundle}/23.08 ${release}"),))
    assert config.settings(cell("23.08", "no"), CASE).env == ()
    assert old.delegate_options == (("enable-fast-math", "0"), ("cache", "{bundle}/22.10"))
    assert new.delegate_options == (("enable-fast-math", "1"), ("cache", "{bundle}/23.08"))
    assert new.runtime == "/opt/23.08-2.7/python"


def test_included_targets_and_known_failures_know_the_axes(load, write, tmp_path):
    keys = "transport: local, platform: linux-x86_64, backends: CpuRef"
    write("more.yaml", f"targets: {{b: {{{keys}, bundle: {{path: 'own/{{fast}}'}}}}}}")
    write("known.yaml", "- {when: {release: [21.*, 22.10]}, reason: old}")
    config = load(AXES + "include: more.yaml\nexpectations: known.yaml")
    assert config.bundle_paths(config.target("b")) == [tmp_path / "own/no", tmp_path / "own/yes"]
    [known] = config.criteria.expectations
    assert known.reaches(cell("22.10", "yes"))
    assert not known.reaches(cell("23.08", "yes"))
    assert not known.reaches(Cell("desktop", "2.7", "CpuRef"))


@pytest.mark.parametrize(
    ("text", "line", "words"),
    [
        ("axes: [a, b]", 1, "expected a mapping"),
        ("axes:\n  a: 1\n  Platform: [x]", 3, "own use for `platform`"),
        ("axes:\n  name: [x]", 2, "own use for `name`"),
        ("axes:\n  fast-math: [x]", 2, "letters, digits and `_`"),
        ("axes:\n  a: 1\n  A: 2", 3, "differ only by letter case"),
        ("axes:\n  a: []", 2, "the list is empty"),
        ("axes:\n  a:", 2, "has no value"),
        ("axes:\n  a:\n  - x\n  - X", 4, "listed twice"),
        ("axes:\n  a: [..]", 2, "not one word"),
        ("axes:\n  a: [x/y]", 2, "not one word"),
        ("axes:\n  a: x, y", 2, "Write several as [a, b]"),
        ("axes:\n  a: " + "x" * 65, 2, "at most 64 bytes"),
        ("axes:" + "".join(f"\n  a{n}: [x, y]" for n in range(9)), 1, "512 variants"),
        (AXES + "bundle: {path: '{relase}'}", 4, "Did you mean `{release}`?"),
        (AXES + "delegate_options: {a: '{fst}'}", 4, "Did you mean `{fast}`?"),
        (AXES + "overrides:\n- {when: {relase: x}, skip: y}", 5, "Did you mean `release`?"),
        (AXES + "overrides:\n- {when: {release: 22.1}, skip: y}", 5, "Did you mean `22.10`?"),
        (AXES + "overrides:\n- {when: {release: []}, skip: y}", 5, "the list is empty"),
        ("overrides:\n- {when: {release: x}, skip: y}", 2, "unknown key 'release'"),
        (AXES + "bundle: {path: b}\nbuild: {source: ., command: 'mk {fast}'}", 7, "Put {fast} in"),
    ],
)
def test_a_mistake_is_named_with_its_line(refusal, text, line, words):
    error = refusal(text)
    assert words in str(error)
    assert error.line == line


def test_globs_are_or_within_an_axis_and_and_across_them():
    def reached(*typed):
        cells = [cell(release, fast) for release in "abc" for fast in "ny"]
        chosen = (each for each in cells if reaches(Selection(axes=axis_globs(typed)), each))
        return ["".join(dict(each.variant).values()) for each in chosen]

    assert reached("release=a, B") == reached("release=a", "RELEASE=b") == ["na", "ya", "nb", "yb"]
    assert reached("release=a,c,fast=y") == ["ya", "yc"]
    for bad in ("a", "release=", "=a", "release=a,", ""):
        with pytest.raises(ValueError, match="NAME=GLOB"):
            axis_globs([bad])


def test_the_schema_takes_further_keys_of_when_only_with_axes():
    lab = "tflite: 2.7\noverrides: [{when: {fast: 'yes'}, skip: x}]\n"
    jsonschema.validate(yaml.safe_load(AXES + lab), json_schema())
    with pytest.raises(jsonschema.ValidationError, match="fast"):
        jsonschema.validate(yaml.safe_load(lab), json_schema())
