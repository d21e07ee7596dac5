"""Axes, --device and --bundle from the command line, pytest and Python."""

import json
import shutil

import pytest

import farm
from tests.project import NATIVE, target

AXES = {"release": ["22.10", "23.08"], "breaks": ["one", "none"]}
ENV = {"FAIL_AT": "{breaks}", "NOTE": "{release}"}


@pytest.fixture
def lab(project):
    """Its two releases differ by a file, and case `one` fails where `breaks` says so."""
    built = project.bundle("scripted")
    for release in AXES["release"]:
        shutil.copytree(built, project.folder / release)
        (project.folder / release / "release").write_text(release)

    def configure(targets=None, **keys):
        targets = targets or {"desk": target(backends=["CpuRef"], env=ENV)}
        project.configure(targets, **{"axes": AXES, "bundle": {"path": "{release}"}, **keys})

    project.set = configure
    configure()
    return project


def variants(records):
    return sorted({(each["variant"]["release"], each["variant"]["breaks"]) for each in records})


def failed(run):
    return [each for each in run.results if each["outcome"] == "failed"]


def test_each_variant_runs_its_own_bundle_with_its_own_env(lab):
    run = lab.run("--case", "one")
    assert (run.status, len(run.results), len({each["id"] for each in run.results})) == (1, 4, 1)
    assert variants(failed(run)) == [("22.10", "one"), ("23.08", "one")]
    assert all(f"NOTE={each['variant']['release']}" in each["output"] for each in failed(run))
    bundles = {(each["variant"]["release"], each["bundle"]) for each in run.report["cells"]}
    assert len(bundles) == len({bundle for _, bundle in bundles}) == 2

    again = lab.run("--failed", run.report["run"], "--axis", "release=22*")
    assert variants(again.results) == [("22.10", "one")]
    show = ["--", "sh", "-c", "cat release; echo $FAIL_AT"]
    assert lab.farm("exec", "desk", "--axis", "release=22.10", *show).stdout == "22.10none\n"
    history = json.loads(lab.farm("history", "one", "--axis=release=23.08", "--format=json").stdout)
    assert variants(history["cases"]) == [("23.08", "none"), ("23.08", "one")]


def test_drafted_entries_excuse_only_the_variants_that_failed(lab):
    lab.set(overrides=[{"when": {"release": "22.10"}, "env": {"FAIL_AT": "one"}}])
    assert len(failed(lab.run("--case", "one"))) == 3
    (lab.folder / "known.yaml").write_text(lab.farm("expect").stdout)
    everywhere = [{"when": {}, "env": {"FAIL_AT": "one"}}]
    lab.set(overrides=everywhere, expectations="known.yaml")
    unexcused = [each for each in lab.run("--case", "one").results if not each["flags"]]
    assert variants(unexcused) == [("23.08", "none")]


def test_a_missing_bundle_keeps_only_its_variants_from_running(lab):
    shutil.move(lab.folder / "22.10", lab.folder / "aside")
    run = lab.run("--case", "two")
    assert run.status == 3
    assert variants(run.report["problems"]) == [("22.10", "none"), ("22.10", "one")]
    assert variants(run.results) == [("23.08", "none"), ("23.08", "one")]
    assert "release=22.10" in lab.farm("doctor").stdout
    assert lab.farm("doctor", "--axis", "release=23.08").status == 0
    shutil.move(lab.folder / "aside", lab.folder / "22.10")
    resumed = lab.run("--resume", run.report["run"])
    assert (resumed.status, len(resumed.results)) == (0, 4)


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (["--axis", "relase=*"], "There is no axis 'relase'. There are: release, breaks."),
        (["--axis", "release=9"], "No release matches '9'. There are: 22.10, 23.08."),
        (["--axis", "23.08"], "is not NAME=GLOB"),
        (["--device", "x"], "No device matches 'x'. There are: desk."),
        (["--bundle", "{nope}"], "unknown placeholder {nope}"),
        (["--bundle", "23.08"], "the same build for every release (22.10, 23.08)"),
    ],
)
def test_a_selection_that_cannot_be_meant_is_refused(lab, arguments, words):
    done = lab.farm("run", *arguments)
    assert done.status == 2
    assert words in " ".join(done.stderr.split())


def test_a_resumed_run_keeps_its_bundle_and_its_device(lab):
    blocked = lab.folder / "b"
    blocked.write_text("no folder")
    devices = [{"name": name, "workdir": str(lab.folder / name / "work")} for name in "ab"]
    lab.set({"pair": target(devices=devices), "other": target()}, axes=None, bundle={"path": "no"})
    run = lab.run("--bundle", "23.08", "--device", "b")
    assert run.status == 3
    assert {cell["target"] for cell in run.report["cells"]} == {"pair"}
    blocked.unlink()
    resumed = lab.run("--resume", run.report["run"])
    assert (resumed.status, len(resumed.results)) == (0, 6)
    assert blocked.is_dir() and not (lab.folder / "a").exists()


def test_variants_that_share_a_path_are_built_once(lab):
    command = (
        'cp -r . "$FARM_OUT"; echo "$FARM_AXIS_RELEASE {release} $R-$FARM_AXIS_BREAKS" >>../log'
    )
    build = {"source": "{release}", "command": command, "env": {"R": "v{release}"}}
    lab.set(build=build, bundle={"path": f"out/{{release}}/{NATIVE}"})
    assert lab.farm("build", "--no-docker", "--axis", "release=23.08").stdout.startswith("1 built")
    assert lab.farm("build", "--no-docker").stdout == "1 built, 1 current, 0 failed.\n"
    assert (lab.folder / "log").read_text() == "23.08 23.08 v23.08-\n22.10 22.10 v22.10-\n"
    for release in AXES["release"]:
        assert (lab.folder / "out" / release / NATIVE / "release").read_text() == release


def test_a_log_is_imported_into_its_variant(lab):
    (lab.folder / "log").write_text(
        lab.farm("exec", "desk", "--axis=breaks=one", "--", "DelegateUnitTests", "-r=xml").stdout
    )
    command = ["import", "log", "--target", "desk", "--tflite", "2.7", "--axis", "Release=23.08"]
    assert "--axis breaks=VALUE" in lab.farm(*command).stderr
    assert lab.farm(*command, "--axis", "breaks=ONE").status == 0
    assert variants(failed(lab.stored())) == [("23.08", "one")]


def test_pytest_has_an_item_for_each_variant(lab):
    test = "def test_it(farm_device):\n"
    test += "    assert farm_device.pull('release').decode() == farm_device.variant['release']\n"
    (lab.folder / "test_own.py").write_text(test)
    chosen = "release-22.10 and (Add_CpuRefTests or test_it)"
    done = lab.pytest("--farm", "farm.yaml", "--farm-axis", "breaks=one", "-k", chosen)
    assert "1 failed, 2 passed" in done.stdout
    assert "desk::2.7::CpuRef::breaks-one::release-22.10::Add_CpuRefTests::one" in done.stdout


def test_python_selects_by_axis(lab):
    config = farm.load_config(lab.folder / "farm.yaml")
    assert config.axes["release"] == ("22.10", "23.08")
    run = farm.run(config, case="one", axis={"release": "23.08", "breaks": ["none"]}, device="desk")
    assert [(each.outcome, each.variant) for each in run.results] == [
        ("passed", {"breaks": "none", "release": "23.08"})
    ]


def test_an_axis_that_changes_nothing_is_pointed_out(lab):
    assert "Nothing depends" not in lab.farm("run", "--dry-run").stderr
    lab.set({"desk": target()})
    assert "Nothing depends on the axis breaks" in lab.farm("run", "--dry-run").stderr


def test_a_skipped_variant_needs_no_bundle(lab):
    shutil.rmtree(lab.folder / "22.10")
    lab.set(overrides=[{"when": {"release": "22.10"}, "skip": "too old"}])
    assert "bundle-missing" not in lab.farm("run", "--dry-run").stdout
    assert lab.run("--case", "two").status == 0


def test_a_mistyped_target_is_warned_of_beside_a_device(lab):
    lab.set({"desk": target(env=ENV), "other": target(env=ENV)})
    plan = lab.farm("run", "--dry-run", "--device", "desk", "--target", "desk,other,rpi")
    assert plan.status == 0 and "other" not in plan.stdout
    assert "No target matches 'rpi'" in plan.stderr
