"""`farm runs`, `farm diff` and `farm history`, on a real store."""

import json

import pytest

from farm.cli import main
from farm.core.results import Flag
from farm.core.selection import Selection
from tests.nights import crashed, failed, not_run, open_nights, passed

FIRST, SECOND, THIRD = (f"202501{day}-031500" for day in (14, 15, 16))


@pytest.fixture
def nights(tmp_path):
    yield from open_nights(tmp_path)


@pytest.fixture
def farm(nights, capsys):
    def call(*arguments, status=0):
        assert main([*arguments, "--state", str(nights.folder)]) == status
        captured = capsys.readouterr()
        return captured.err if status == 2 else captured.out

    return call


@pytest.fixture
def three(nights):
    nights.run(passed("Add"), failed("Pad"), failed("Mul"), label="release", bundle="aaaa")
    nights.run(not_run("Add"), selection=Selection(cases=("Add",)))
    now = crashed("Add", cause="segfault"), passed("Pad"), not_run("Mul", cause="device-lost")
    nights.run(*now, label="nightly", bundle="bbbb")


def test_runs(farm, three):
    assert farm("runs", "-n", "2").splitlines() == [
        "Run              Label    Started (UTC)     Took  Status      "
        "Results                        Selection",
        f"{THIRD}  nightly  2025-01-16 03:15  0s    INCOMPLETE  "
        "1 passed, 1 failed, 1 not run  everything",
        f"{SECOND}  -        2025-01-15 03:15  0s    INCOMPLETE  "
        "1 not run                      --case Add",
    ]
    [run] = json.loads(farm("runs", "--label", "release", "--format", "json"))["runs"]
    assert (run["run"], run["exit_code"], run["counts"]["failed"]) == (FIRST, 1, 2)
    assert json.loads(farm("report", "release", "--format", "json"))["run"] == FIRST


def test_a_diff_in_words(farm, three):
    for format in ("terminal", "markdown"):
        text = farm("diff", "--format", format, status=1).replace("\\", "")
        for expected in (
            f"last real verdict before it: 2 from {FIRST}.",
            "1 REGRESSION, 1 fixed, 1 with no verdict now",
            "1 case: segfault",
            "Remedy: Run the case alone",
            f"Suite / Add on rpi4 CpuAcc 2.7: passed in {FIRST}, now crashed (segfault)",
            f"Suite / Mul on rpi4 CpuAcc 2.7: failed in {FIRST}, now not run (device-lost)",
        ):
            assert expected in text


@pytest.mark.parametrize(
    ("names", "run", "against", "status"),
    [
        ([], THIRD, None, 1),
        (["nightly"], THIRD, None, 1),
        (["release"], THIRD, FIRST, 1),
        (["release", "20250115"], SECOND, FIRST, 0),
        ([SECOND, SECOND], SECOND, None, 0),
    ],
)
def test_what_a_diff_compares(farm, three, names, run, against, status):
    diff = json.loads(farm("diff", *names, "--format", "json", status=status))
    assert (diff["run"], diff["against"], diff["regressed"]) == (run, against, bool(status))
    stories = [(each["before"]["bundle"], each["now"]["cause"]) for each in diff["regressions"]]
    assert stories == [("aaaa", "segfault")] * status


def test_long_lists_are_capped_unless_full(farm, nights):
    for result in (passed, failed):
        nights.run(*(result(f"Case{number}") for number in range(25)))
    assert "and 5 more" in farm("diff", status=1)
    assert farm("diff", "--full", status=1).count("now failed") == 25


def test_history(farm, nights, three):
    nights.run(failed("Add"), passed("Pad", flags=(Flag.FLAKY,)), bundle="bbbb")
    assert farm("history", "add", "pad").splitlines()[:-2] == [
        "Suite / Add",
        "  rpi4 2.7 CpuAcc  .CF  failed in 20250117-031500",
        f"    first bad: run {THIRD} on 2025-01-16, bundle bbbb; 2 failures in a row",
        f"    last good: run {FIRST} on 2025-01-14, bundle aaaa",
        "",
        "Suite / Pad",
        "  rpi4 2.7 CpuAcc  F.r  passed (flaky) in 20250117-031500",
        "    flaky: in 3 verdicts, 1 passed on a retry",
    ]
    [case] = json.loads(farm("history", "Add", "--target", "rpi*", "--format", "json"))["cases"]
    assert (case["last_good"]["bundle"], case["first_bad"]["run"]) == ("aaaa", THIRD)
    assert [each["outcome"] for each in case["recent"]] == ["passed", "crashed", "failed"]


def test_names_stay_text(farm, nights):
    name = "<img src=x> [red]*a*\x1b[2J\n# title"
    nights.run(passed(name), label=name)
    nights.run(failed(name, output=f"ERROR: {name}"))
    for text in (farm("runs"), farm("history", "*"), farm("diff", status=1)):
        assert r"<img src=x> [red]*a*\x1b[2J\n# title" in text
    markdown = farm("diff", "--format", "markdown", status=1)
    assert "title" in markdown
    assert not [raw for raw in (" <img", "*a*", "\x1b", "\n# title") if raw in markdown]


def test_mistakes_say_what_is_wrong(farm, nights):
    for command in (["runs"], ["diff"], ["history", "Add"]):
        assert "No runs are stored" in farm(*command, status=2)
    nights.run(passed())
    assert "No run has the label 'nope'" in farm("runs", "--label", "nope", status=2)
    assert "'nope' or has that label" in farm("diff", "nope", status=2)
    assert "in the selected cells" in farm("history", "Add", "--target", "nope", status=2)
