"""Real sanitizer builds, of both frameworks."""

import shutil
import subprocess

import pytest

from tests.lab.compilers import build_doctest, build_gtest
from tests.project import FIXTURES, target

MEMORY = "address,undefined"
pytestmark = pytest.mark.parametrize("framework", ["doctest", "googletest"])


def install(project, framework, sanitizers, **env):
    source, flags = FIXTURES / "sanitized.cpp", ["-g1", f"-fsanitize={sanitizers}"]
    if framework == "doctest":
        binary = build_doctest([source], flags=flags)
    else:
        binary = build_gtest(source, "-DGOOGLETEST", *flags)
    (project.folder / "b").mkdir()
    shutil.copy(binary, project.folder / "b/tests")
    (project.folder / "known.yaml").write_text("- {when: {name: old}, reason: Old.}")
    bundle = {"path": "b", "tests": ["tests"]}
    project.configure({"board": target(env=env)}, bundle=bundle, expectations="known.yaml")


def findings(run):
    return {each["name"]: (each["outcome"], each["cause"]) for each in run.results}


def test_reports_are_causes_grouped_by_kind_and_place(project, framework):
    install(project, framework, MEMORY)
    run = project.run("--case", "pad*,crop,overflows,sound")
    assert findings(run) == {
        **dict.fromkeys(["pad_one", "pad_two", "crop"], ("crashed", "sanitizer-memory")),
        "overflows": ("failed", "sanitizer-undefined"),
        "sound": ("passed", None),
    }
    assert sorted(cause["evidence"] for cause in run.report["causes"]) == [
        "AddressSanitizer: heap-buffer-overflow, in Crop() at sanitized.cpp:19",
        "AddressSanitizer: heap-buffer-overflow, in Pad() at sanitized.cpp:18",
        "UndefinedBehaviorSanitizer: signed integer overflow, in sanitized.cpp:30",
    ]


@pytest.mark.parametrize("case", ["leaks", "leaks_and_mutes"])
def test_a_known_failure_hides_no_leak(project, framework, case):
    install(project, framework, MEMORY, ASAN_OPTIONS="log_path=elsewhere")
    run = project.run("--case", f"old,{case}")
    assert (run.status, run.outcomes[case]) == (1, "passed")
    assert findings(run)["tests"] == ("crashed", "sanitizer-leak")
    assert run.result("tests")["details"]["evidence"].endswith("in Leak() at sanitized.cpp:20")


def test_a_report_before_the_first_case_is_the_process_s(project, framework):
    install(project, framework, MEMORY, OVERFLOW_AT_THE_START="1")
    run = project.run("--case", "sound")
    assert findings(run) == {"sound": ("passed", None), "tests": ("failed", "sanitizer-undefined")}


def test_a_race_fails_its_case_and_nothing_else(project, framework):
    install(project, framework, "thread")
    run = project.run("--case", "races,sound")
    assert findings(run) == {"races": ("failed", "sanitizer-thread"), "sound": ("passed", None)}


@pytest.mark.parametrize(
    ("case", "cause"),
    [
        ("crop", "sanitizer-memory"),
        ("overflows", "sanitizer-undefined"),
        ("leaks", "sanitizer-leak"),
    ],
)
def test_a_report_in_a_log_is_not_lost(project, framework, case, cause):
    install(project, framework, MEMORY)
    forms = [[f"--gtest_filter=*.{case}"]]
    if framework == "doctest":
        forms = [[f"-tc={case}", "-r=xml"]]
    if framework == "doctest" and case != "crop":  # ASan ends that before doctest writes a line.
        forms.append([f"-tc={case}"])
    for form in forms:
        with (project.folder / "log").open("wb") as log:
            subprocess.run([project.folder / "b/tests", *form], stdout=log, stderr=log)
        assert project.farm("import", "log", "--target", "pc", "--tflite", "2.7").status == 0
        assert [cause for _, cause in findings(project.stored()).values() if cause] == [cause]
        assert cause in project.farm("explain", "log").stdout
