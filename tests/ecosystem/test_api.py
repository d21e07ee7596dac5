"""The names in `farm.__all__`."""

import dataclasses
import json

import pytest

import farm
from tests.project import target


def test_load_run_and_read(project):
    project.bundle("scripted")
    project.configure({"desk": target(env={"CRASH_AT": "two"}), "idle": target()})
    config = farm.load_config(project.folder / "farm.yaml")
    assert (config.targets, config.tflite) == (("desk", "idle"), ("2.7",))
    run = farm.run(config, target="desk", case=["one", "two"], label="mine")
    assert [(each.name, each.outcome, each.cause) for each in run.results] == [
        ("one", "passed", None),
        ("two", "crashed", "abort"),
    ]
    assert (run.exit_code, run.problems, run.cells[0].counts) == (
        1,
        [],
        {"passed": 1, "crashed": 1},
    )
    assert farm.load_run("mine", config=config).results == run.results
    assert json.loads(run.report("json")) == project.stored().report


def test_mistakes_are_farm_errors(project):
    with pytest.raises(farm.FarmError, match="no such file"):
        farm.load_config(project.folder / "farm.yaml")
    project.configure({"desk": target()})
    config = farm.load_config(project.folder / "farm.yaml")
    with pytest.raises(farm.FarmError, match="as text"):
        farm.run(config, tflite=2.7)
    with pytest.raises(farm.FarmError, match="No runs"):
        farm.load_run(config=config)


def test_every_exported_name_is_there_and_no_other():
    assert all(getattr(farm, name).__name__ == name for name in farm.__all__)
    assert not hasattr(farm, "Controller")


def test_the_records_are_dataclasses():
    assert all(
        map(dataclasses.is_dataclass, (farm.Cell, farm.Result, farm.Problem, farm.Completed))
    )
