"""The evidence that it takes to remove a known failure."""

import pytest
from msgspec.structs import replace

from farm.analysis.pruning import unused_expectations
from farm.core.criteria import Criteria, Expectation
from farm.core.results import Flag
from farm.core.runs import LEFT_OUT
from farm.core.selection import EVERYTHING, Selection
from tests.builders import CELL
from tests.nights import BINARY, crashed, failed, not_run, open_nights, passed, skipped
from tests.project import target

ADD = Expectation("Old.", name=("Add*",), kind=("test",))
KNOWN = failed(flags=(Flag.EXPECTED,))


@pytest.fixture
def nights(tmp_path):
    yield from open_nights(tmp_path)


def doubts(nights, run, entry=ADD, lab=(CELL,)):
    """[None] where the entry goes."""
    found = unused_expectations(
        [entry], run, lab, lambda name: nights.store.past_of_cases([name], EVERYTHING)
    )
    return [each.doubt for each in found]


def tonight(nights, *results, entry=ADD, **keys):
    return nights.run(*results, criteria=Criteria(expectations=(entry,)), **keys)


@pytest.mark.parametrize(
    ("history", "doubt"),
    [
        ("P1", None),
        ("P1 F2 F2 P3", None),
        ("F1 P1 P1 P1", None),
        ("F1 P1 P1", "3 times in a row"),
        ("F1 P2 F3 P4", "is flaky"),
        ("P1 F1 P1 P2 P3", "is flaky"),
    ],
)
def test_a_pass_counts_unless_it_may_be_luck(nights, history, doubt):
    for outcome, bundle in history.split():
        run = tonight(nights, passed() if outcome == "P" else KNOWN, bundle=bundle)
    [found] = doubts(nights, run)
    assert found == doubt or doubt in found


def test_an_old_run_proves_nothing_against_a_later_failure(nights):
    old = tonight(nights, passed())
    tonight(nights, KNOWN, bundle="b2")
    assert "failed again" in doubts(nights, old)[0]


def test_a_crash_at_exit_that_comes_and_goes_keeps_its_entry(nights):
    entry = Expectation("At exit.", kind=("process",))
    for results in ([crashed(BINARY)], [], [crashed(BINARY)], []):
        run = tonight(nights, passed(), *results, entry=entry)
    assert "is flaky" in doubts(nights, run, entry)[0]


def test_all_that_it_covers_must_have_run(nights):
    run = tonight(nights, passed())
    assert "did not run" in doubts(nights, run, lab=[CELL, replace(CELL, target="phone")])[0]
    assert "was skipped" in doubts(nights, tonight(nights, passed(), skipped("Add2")))[0]
    assert doubts(nights, tonight(nights, passed(), not_run("Add2"))) == []
    for selection, goes in ((("Add",), False), (("Add*", "Pad"), True)):
        run = tonight(nights, passed(), selection=Selection(cases=selection))
        assert (doubts(nights, run) == [None]) == goes
    for targets in (("phone",), ("rpi4", "phone")):
        entry = replace(ADD, target=targets)
        assert doubts(nights, tonight(nights, passed(), entry=entry), entry) == [
            "nothing ran on phone"
        ]


def test_a_case_that_is_gone_differs_from_one_that_was_left_out(nights):
    assert doubts(nights, tonight(nights, passed("Pad"))) == [None]
    run = tonight(nights, passed("Pad"), observed={f"{LEFT_OUT}tests": "1 for GpuAcc"})
    assert "backend that the target lacks" in doubts(nights, run)[0]


def test_an_entry_newer_than_the_run_stays(nights):
    assert "after this run" in doubts(nights, nights.run(passed()))[0]


def test_the_command_edits_the_file_and_says_what_it_did(project):
    project.bundle("subcases")
    gone = b"- when: {name: gone}\r\n  reason: Renamed.\r\n"
    rest = b"- {when: {target: phone}, reason: Elsewhere.}\r\n"
    head = b"\xef\xbb\xbf# Ours.\r\n"
    (file := project.folder / "known.yaml").write_bytes(head + gone + rest)
    project.configure(
        {"desk": target(backends=["CpuRef", "CpuAcc", "GpuAcc"])}, expectations="known.yaml"
    )
    project.run()

    done = project.farm("expect", "--prune")

    assert (done.status, file.read_bytes()) == (0, head + rest)
    assert "Removed known.yaml:2 (Renamed.): it names no case." in done.stdout
    assert "Kept known.yaml:4 (Elsewhere.): nothing ran on phone." in done.stdout
