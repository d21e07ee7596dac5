"""Finding farm.yaml, its top-level keys, and its includes."""

from pathlib import Path

import pytest

from farm.config import find_config, load_config
from farm.core.errors import ConfigError


def target(name, extra=""):
    return (
        f"targets:\n  {name}:\n    transport: ssh\n    host: pi\n"
        f"    platform: linux-arm64\n    backends: [CpuAcc]\n    {extra}\n"
    )


@pytest.fixture
def here(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("FARM_CONFIG", raising=False)
    return tmp_path


def test_each_way_to_name_a_config_wins_over_the_next(here, write, monkeypatch):
    for name in ["configs/farm.yaml", "farm.yaml"]:
        write(name, "")
        assert find_config(None) == here / name
    monkeypatch.setenv("FARM_CONFIG", write("env.yaml", "").name)
    assert find_config(None) == here / "env.yaml"
    write("flag.yaml", "")
    assert find_config(Path("configs/../flag.yaml")) == here / "flag.yaml"


def test_a_named_config_that_is_missing_is_not_replaced(here, write, monkeypatch):
    write("farm.yaml", "")
    monkeypatch.setenv("FARM_CONFIG", "gone.yaml")
    with pytest.raises(ConfigError, match="FARM_CONFIG"):
        find_config(None)


def test_no_config_at_all_says_how_to_get_one(here):
    with pytest.raises(ConfigError, match="farm demo"):
        find_config(None)


def test_defaults(load, tmp_path):
    config = load("tflite: 2.10\noverrides:\ninclude:")
    assert (config.path, config.tflite) == (tmp_path / "farm.yaml", ("2.10",))
    assert (config.timeout, config.retries, config.overrides) == (120, 0, ())
    assert (config.targets[0].slots, config.targets[0].bundle) == (1, None)
    assert config in {load("tflite: [2.10]")}


def test_included_targets_follow_in_order_and_once(load, write):
    write("b.yaml", target("b"))
    write("a.yaml", target("a"))
    write("._a.yaml", b"\0")
    write("more[1]/deep/c.yaml", target("c"))
    config = load("include: ['more[1]/**/*.yaml', '*.yaml', ./a.yaml]")
    assert [each.name for each in config.targets] == ["desktop", "c", "a", "b"]


def test_paths_start_from_the_file_that_holds_them(load, write, tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path / "{tflite}"))
    write("{tflite}/a.yaml", target("a", "identity_file: key\n    known_hosts: ~/hosts"))
    write("{tflite}/b.yaml", target("b", "bundle: {path: 'own-{tflite}'}"))
    _, a, b = load("include: ~/*.yaml\nbundle: {path: '{platform}/{tflite}', tests: T}").targets
    assert a.devices[0].identity_file == tmp_path / "{tflite}/key"
    assert a.devices[0].known_hosts == tmp_path / "{tflite}/hosts"
    assert a.bundle.path_for(a.platform, "2.7") == tmp_path / "linux-aarch64/2.7"
    assert b.bundle.path_for(b.platform, "2.7") == tmp_path / "{tflite}/own-2.7"
    assert b.bundle.tests == ("T",)


@pytest.mark.parametrize(
    ("text", "line", "says"),
    [
        (target("a", "slot: 2"), 7, "Did you mean `slots`"),
        (target("Desktop"), 2, "farm.yaml:3"),
        ("include: more.yaml", 1, "Use one of: targets"),
    ],
)
def test_a_mistake_in_an_included_file_names_that_file(refusal, write, text, line, says):
    path = write("extra.yaml", text)
    error = refusal("include: extra.yaml")
    assert (error.file, error.line) == (path, line)
    assert says in str(error)


@pytest.mark.parametrize(
    ("text", "line", "says"),
    [
        ("retries: 1\ntimout: 2m", 2, "Did you mean `timeout`"),
        ("Timeout: 2m", 1, "Did you mean `timeout`"),
        ("timeout: soon", 1, "not a duration"),
        ("timeout:", 1, "has no value"),
        ("timeout: [1]", 1, "expected one value"),
        ("retries: -1", 1, "0 or more"),
        ("retries: yes", 1, "whole number"),
        ("tflite: []", 1, "at least one"),
        ("tflite: 2.5, 2.7", 1, "[a, b]"),
        ("tflite:\n- 2.5\n- ../2.7", 3, "one word"),
        ("tflite:\n- 2.5\n- 2.5", 3, "listed twice"),
        ("retries: 1\ntargets:", 2, "no targets"),
        ("targets: [a]", 1, "expected a mapping"),
        ("targets:\n  a:\n    transport: local", 2, "`platform` is missing"),
        ("include:\n- farm.yaml\n- targets/*.yml", 3, "no file matches"),
        ("include: ~no-such-user/a.yaml", 1, "no home folder"),
        ("bundle: builds", 1, "expected a mapping"),
        ("bundle: {tests: T}", 3, "no `path`"),
        ("bundle:\n  path: b/{platfrom}", 2, "Did you mean `{platform}`"),
        ("bundle:\n  path: b\n  tests: ../T", 3, "no file in the bundle"),
        ("bundle:\n  path: b\n  tests:", 3, "has no value"),
        ("overrides:\n- timeout: 1", 2, "`when` is missing"),
        ("overrides:\n- when: {name: a}", 2, "changes nothing"),
        ("overrides:\n- skip: a\n  when: {suites: a}", 3, "Did you mean `suite`"),
        ("overrides:\n- skip: a\n  when: {kind: models}", 3, "Did you mean `model`"),
        ("overrides:\n- skip: a\n  when: {target: []}", 3, "at least one"),
        ("overrides:\n- skip: a\n  when: {target:a}", 3, "space after `target:`"),
    ],
)
def test_a_mistake_gives_its_line_and_a_remedy(refusal, text, line, says):
    error = refusal(text)
    assert says in str(error)
    assert error.line == line


def test_only_a_config_that_tests_nothing_may_lack_versions_and_backends(write):
    offer = "targets: {pi: {worker: a, transport: local, platform: linux-arm64}}\n"
    assert load_config(write("farm.yaml", offer)).target("pi").devices
    for text, key in [
        (offer.replace("worker: a, ", ""), "tflite"),
        (offer + "bundle: {path: b}", "tflite"),
        (offer + "tflite: 2.9\nmodels: m.tflite", "backends"),
        (offer.replace("a, ", "a, bundle: {path: b}, ") + "tflite: 2.9", "backends"),
    ]:
        with pytest.raises(ConfigError, match=f"the key `{key}` is missing"):
            load_config(write("farm.yaml", text))


def test_a_worker_needs_none_of_the_files_that_its_clients_test_with(write):
    file = write("farm.yaml", f"tflite: 2.9\nmodels: m/*\nexpectations: known.yaml\n{target('a')}")
    assert load_config(file, for_worker=True).target("a").devices
    with pytest.raises(ConfigError, match="models"):
        load_config(file)
