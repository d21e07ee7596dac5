import gzip
import io

import pytest

from farm.core.selection import Selection
from farm.runs.log_import import LARGEST_LOG
from farm.store import Store

CPU_REF = "-ts=*CpuRef*"
GREEN = (CPU_REF, "-tc=passes*")


def counts(run):
    return {(each.cell.tflite, each.cell.backend): each.counts for each in run.cells}


def test_imports_with_one_name_build_one_matrix_that_is_the_latest_run(desk, talkative):
    desk.take(talkative(CPU_REF), "--run", "may", "--label", "by hand", tflite="2.5")
    assert desk.take(talkative(CPU_REF)).id != "may"
    run = desk.take(talkative("-ts=Wall*"), "--run", "may", tflite="2.10")
    assert (run.id, run.label, run.imported) == ("may", "by hand", True)
    assert counts(run) == {
        ("2.5", "CpuRef"): {"passed": 6, "failed": 6},
        ("2.10", "GpuAcc"): {"passed": 1, "failed": 100},
    }
    assert "xnnpack-first" in desk.out


@pytest.mark.parametrize("options", [(CPU_REF,), (CPU_REF, "-r=xml"), ("-ts=Mul*",), ()])
def test_importing_a_log_again_changes_nothing(desk, talkative, options):
    first = desk.take(talkative(*options), "--run", "a")
    again = desk.take(talkative(*options), "--run", "a")
    assert (again.cells, again.problems) == (first.cells, first.problems)
    assert "more than one run" not in desk.err


@pytest.mark.parametrize("framework", ["doctest", "gtest"])
def test_a_run_that_dies_before_it_names_a_case_is_not_hidden_by_a_green_one(
    desk, talkative, framework
):
    green, start = talkative(*GREEN), "".join(talkative(*GREEN).splitlines(keepends=True)[:2])
    if framework == "gtest":
        start = "[==========] Running 1 test from 1 test suite.\n"
        green = (
            f"{start}[ RUN      ] A.b\n[       OK ] A.b (0 ms)\n"
            "[==========] 1 test from 1 test suite ran. (0 ms total)\n[  PASSED  ] 1 test.\n"
        )
    assert desk.take(green).exit_code == 0
    for log in (f"{green}{start}Killed\n", f"{start}Killed\n{green}"):
        run = desk.take(log)
        assert (run.exit_code, [each.cause for each in run.problems]) == (3, ["log-incomplete"])


@pytest.mark.parametrize(
    "query", [("--version",), ("--help",), ("-ltc",), ("-ltc", "-r=xml"), ("-tc=nothing",)]
)
def test_a_query_beside_a_green_run_leaves_it_green(desk, talkative, query):
    assert desk.take(talkative(*query) + talkative(*GREEN)).exit_code == 0


def test_several_runs_in_one_log_go_to_their_backends(desk, talkative):
    cut = talkative("-ts=Mul*", "-r=xml").partition("</TestCase>")
    log = talkative(CPU_REF) + "".join(cut[:2]) + "\n^C\n" + talkative("-ts=Wall*")
    assert [(each.cell.backend, each.status, each.counts) for each in desk.take(log).cells] == [
        ("CpuRef", "complete", {"passed": 6, "failed": 6}),
        ("CpuAcc", "incomplete", {"passed": 1}),
        ("GpuAcc", "complete", {"passed": 1, "failed": 100}),
    ]


def test_a_later_log_clears_a_failure_only_by_naming_it(desk, talkative):
    desk.take(talkative(CPU_REF), "--run", "a")
    run = desk.take(talkative(*GREEN), "--run", "a", "--backend", "CpuRef")
    assert counts(run) == {("2.7", "CpuRef"): {"passed": 6, "failed": 6}}
    assert "more than one run" in desk.err
    fixed = talkative("-tc=passes without*", "-r=xml").replace(
        "passes without CpuAcc", "kernel fails"
    )
    run = desk.take(fixed, "--run", "a")
    assert counts(run) == {("2.7", "CpuRef"): {"passed": 7, "failed": 5}}


@pytest.mark.parametrize(("second", "passed"), [("-tc=only*", 3), ("-tc=passes?a*", 2)])
def test_runs_add_up_where_their_filters_differ(desk, talkative, second, passed):
    first = "-tc=passes?*"
    log = "".join(f"$ ./t {CPU_REF} '{tc}'\n{talkative(CPU_REF, tc)}" for tc in (first, second))
    for _ in range(2):
        assert counts(desk.take(log, "--run", "a")) == {("2.7", "CpuRef"): {"passed": passed}}


def test_the_whole_log_completes_a_cut_one(desk, talkative):
    log = talkative(CPU_REF)
    assert desk.take(log[: len(log) // 2], "--run", "a").problems
    run = desk.take(log, "--run", "a")
    assert ([each.status for each in run.cells], run.problems) == (["complete"], ())


@pytest.mark.parametrize(
    ("command", "options", "backend"),
    [
        ("$ ./t --test-suite='*CpuRef*'\n", ("--backend", "GpuAcc"), "CpuRef"),
        ("$ ./t --test-suite-exclude='*CpuAcc*'\n", (), "common"),
        ("", ("--backend", "cpuacc"), "CpuAcc"),
        ("", ("--backend", "EthosN"), "EthosN"),
    ],
)
def test_passes_without_names_find_their_backend(desk, talkative, command, options, backend):
    run = desk.take(command + talkative(*GREEN), *options)
    assert counts(run) == {("2.7", backend): {"passed": 3}}
    assert ("--backend" in desk.err) == (backend == "common")


def test_the_passes_of_several_backends_are_counted_once(desk, talkative):
    run = desk.take(talkative("-tse=Mul*"))
    assert counts(run) == {
        ("2.7", "CpuRef"): {"passed": 2, "failed": 6},
        ("2.7", "GpuAcc"): {"failed": 100},
        ("2.7", "common"): {"passed": 5},
    }


def test_a_config_brings_its_backends_causes_and_known_failures(desk, talkative):
    (desk.folder / "known.yaml").write_text("- {when: {name: twice}, reason: Old.}")
    (desk.folder / "farm.yaml").write_text(
        "tflite: 2.7\nexpectations: known.yaml\nbundle: {path: b}\n"
        "causes: [{id: mine, pattern: between subcases, explanation: Mine.}]\n"
        "targets: {pc: {transport: local, platform: linux-x86_64, backends: [Npu]}}"
    )
    [record] = desk.take(talkative(CPU_REF).replace("CpuRef", "Npu")).cells
    results = {each.case.name: each for each in record.results}
    assert record.cell.backend == "Npu"
    assert (results["twice"].flags, results["subcases"].cause) == (("expected",), "mine")


def test_standard_input_is_a_log(desk, talkative, monkeypatch):
    monkeypatch.setattr("sys.stdin", io.TextIOWrapper(io.BytesIO(talkative(CPU_REF).encode())))
    assert desk.farm("import", "-", "--target", "pc", "--tflite", "2.7") == 0
    assert "6 passed, 6 failed" in desk.out


def test_the_name_of_a_real_run_is_refused(desk, talkative):
    with Store(desk.folder / ".farm") as store:
        real = store.begin(Selection(), []).run_id
    assert desk.attempt(talkative(CPU_REF), "--run", real) == 2
    assert "a run that farm made" in desk.err


@pytest.mark.parametrize(
    ("log", "reason"),
    [
        (b" \n", "is empty"),
        (bytes(range(256)), "not a doctest or GoogleTest log"),
        (gzip.compress(b"log", mtime=0), "compressed"),
        (b"INFO: Replacing 1 node(s) with delegate\n", "farm explain"),
        (b"[ RUN      ] A.b\n", "has no verdict"),
        (("-ltc",), "listing"),
        (("-ltc", "-r=xml"), "listing"),
        (("-r=junit", CPU_REF), "JUnit"),
        (("-tc=nothing",), "no case matched"),
        (("-tc=nothing", "-r=xml"), "no case matched"),
    ],
)
def test_what_is_no_log_of_a_run_is_refused_with_the_reason(desk, talkative, log, reason):
    assert desk.attempt(log if isinstance(log, bytes) else talkative(*log)) == 2
    assert reason in desk.err
    assert not (desk.folder / ".farm").exists()


def test_one_bad_file_keeps_all_from_being_stored(desk, talkative):
    with (desk.folder / "huge.log").open("wb") as huge:
        huge.truncate(LARGEST_LOG + 1)
    for file, reason in (("huge.log", "64 MB"), ("absent", "No such file"), (".", "directory")):
        assert desk.attempt(talkative(CPU_REF), file) == 2
        assert reason in desk.err
    assert not (desk.folder / ".farm").exists()


ONE_FAILURE = "TEST CASE:  Add\n\na.cpp:1: ERROR: CHECK( a ) is NOT correct!\n"


@pytest.mark.parametrize("command", ["report", "runs", "diff", "history Add", "expect"])
def test_an_imported_run_is_read_without_a_config(desk, command):
    assert desk.farm(*command.split()) == 2
    assert "farm.yaml: not found" in " ".join(desk.err.split())
    desk.take(ONE_FAILURE, "--run", "may")
    assert desk.farm(*command.split()) == 0, desk.err
    assert "may" in desk.out or "Add" in desk.out
    assert desk.farm(*command.split(), "--config", "mistyped.yaml") == 2


def test_the_command_for_the_whole_report_can_be_pasted(desk):
    desk.take(ONE_FAILURE, "--run", "new board")
    assert "farm report 'new board'" in desk.out
