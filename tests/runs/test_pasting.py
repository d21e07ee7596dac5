"""The commands in farm's real output, pasted into a shell."""

import json
import os
import re
import shutil
import subprocess

import pytest

from tests.forked import run_farm
from tests.lab.compilers import build_doctest
from tests.project import FIXTURES, Project, target
from tests.runs.test_models import board, lay_out

LAB = "my lab's"
CONFIG = f"{LAB}/night.yaml"
AWKWARD = ["a*", "a?", "a,b", "-x", "$(id) 'q'"]


def paste(command, folder):
    """A real shell splits it into words."""
    script = f"farm() {{ printf '%s\\0' \"$@\"; }}; {command}"
    words = subprocess.run(["sh", "-c", script], cwd=folder, capture_output=True, check=True).stdout
    return run_farm(os.fsdecode(words).split("\0")[:-1], folder)


def reruns_in(report):
    return re.findall(r"(?m)^ *(farm run .*)$", report)


def rename_config(lab):
    (lab.folder / "farm.yaml").rename(lab.folder / "night.yaml")


@pytest.fixture
def lab(project):
    (project.folder / LAB).mkdir()
    return Project(project.folder / LAB)


@pytest.fixture
def awkward(project, lab):
    """The folder above a lab, with a build that the config does not name."""
    (project.folder / "-new build").mkdir()
    shutil.copy(build_doctest([FIXTURES / "awkward_names.cpp"]), project.folder / "-new build")
    lab.configure({"desk": target()}, name="night", axes={"release": ["1", "2"]})
    rename_config(lab)
    return project


def test_each_rerun_runs_its_one_case_from_where_the_report_was_made(awkward):
    places = ["--config", CONFIG, "--state", "kept"]
    run = awkward.run(*places, "--bundle=-new build", "--axis", "release=1")
    [whole] = re.findall("The whole report: (.*)", run.stdout)
    _, report, _ = paste(whole, awkward.folder)
    assert str(awkward.folder) not in "".join([whole, *reruns_in(report)])

    elsewhere = awkward.folder / "elsewhere"
    elsewhere.mkdir()
    markdown, html = (
        Project(elsewhere).farm("report", "--state", "../kept", "--format", format).stdout
        for format in ("markdown", "html")
    )
    assert all(json.dumps(each) in html for each in reruns_in(markdown))
    ran = []
    pasted = [(each, elsewhere) for each in reruns_in(markdown)]
    for command, folder in [*pasted, (reruns_in(report)[0], awkward.folder)]:
        assert paste(f"{command} --json again.json", folder)[0] == 1, command
        [result] = Project(folder).read("again.json").results
        assert result["variant"] == {"release": "1"}
        ran.append(result["name"])
    assert sorted(ran[:-1]) == sorted(AWKWARD)
    assert not (awkward.folder / LAB / ".farm").exists()


def test_an_option_is_given_only_where_it_is_needed(project, monkeypatch):
    project.bundle("awkward_names")
    project.configure({"desk": target()})
    project.run("--config", "farm.yaml", "--state", ".farm", "--case=-x")
    plain = "farm run --target desk --tflite 2.7 --backend common --case=-x"
    assert reruns_in(project.farm("report").stdout) == [plain]

    project.run("--device", "d*", "--case=-x")
    plain += " --device desk"
    assert reruns_in(project.farm("report").stdout) == [plain]

    monkeypatch.setenv("FARM_STATE", "other")
    report = project.farm("report", "--state", ".farm").stdout
    assert reruns_in(report) == [f"{plain} --state .farm"]


def test_the_advice_to_resume_works_from_each_format(awkward):
    cut = ["--bundle=-new build", "--axis=release=1", "--deadline", "0.001s"]
    run = awkward.run("--config", CONFIG, *cut, "--junit", "j.xml", "--markdown", "r.md")
    error = awkward.farm("run", "--config", CONFIG, "--failed", run.report["run"]).stderr
    files = [(awkward.folder / name).read_text() for name in ("j.xml", "r.md")]
    found = [
        re.search(r"`(farm run --resume.*?)`", text)[1] for text in (run.stdout, error, *files)
    ]
    assert len({each.replace("&quot;", '"') for each in found}) == 1
    assert paste(found[0], awkward.folder)[0] == 1


def test_an_error_advises_a_command_for_the_same_lab(project, lab):
    targets = {"desk": target(), "other": target(backends=["GpuAcc"])}
    lab.configure(targets)
    rename_config(lab)
    error = project.farm("--config", CONFIG, "run", "--target=desk", "--backend=GpuAcc").stderr
    status, shown, _ = paste(re.search("`(farm .*?)`", error)[1], project.folder)
    assert (status, "desk" in shown) == (0, True)


def test_a_remedy_and_pytest_give_the_command_for_a_reproducer(project, lab):
    lay_out(lab, board(), fault="wrong-tanh")
    (lab.folder / "models/net.tflite").rename(lab.folder / "models/-a,b.tflite")
    rename_config(lab)
    advice = re.compile("`(farm repro.*?)`")
    [of_pytest] = set(advice.findall(project.pytest("--farm", CONFIG).stdout))

    (lab.folder / "bundle").rename(project.folder / "new")
    [command] = set(advice.findall(project.run("--config", CONFIG, "--bundle", "new").stdout))
    assert command.replace(" --bundle new", "") == of_pytest
    assert paste(command, project.folder)[0] == 0
    assert (project.folder / "repro-a-b/model.yaml").exists()


def test_a_first_config_and_a_refused_log_lead_on(project):
    advice = project.farm("init", "-o", "my lab.yaml").stderr
    assert "not found" not in paste(re.search("`(farm .*?)`", advice)[1], project.folder)[2]

    (project.folder / "-a log").write_text("libx.so: cannot open shared object file\n")
    error = project.farm("import", "--target=t", "--tflite=2.7", "./-a log").stderr
    status, shown, _ = paste(re.search("`(farm explain.*?)`", error)[1], project.folder)
    assert (status, "libx.so" in shown) == (0, True)


def test_a_path_that_a_report_cannot_show_still_leads_there(project):
    folder = project.folder / "tab\there `x`"
    folder.mkdir()
    lab = Project(folder)
    lab.bundle("awkward_names")
    lab.configure({"desk": target()})
    run = project.run("--config", folder / "farm.yaml", "--case=-x")
    [whole] = re.findall("The whole report: (.*)", run.stdout)
    assert run.report["run"] in paste(whole, project.folder)[1]
