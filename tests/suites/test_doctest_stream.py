"""The stream parser on a real binary's output, cut anywhere."""

import subprocess
from functools import cache

import pytest
from hypothesis import given
from hypothesis import strategies as st

from farm.core.output import Ending
from farm.core.results import Outcome
from farm.suites.doctest.listing import LIST, LIST_WITH_SKIPPED, read_listing
from farm.suites.doctest.selecting import select
from farm.suites.doctest.stream import Stream
from tests.lab.compilers import build_doctest
from tests.project import FIXTURES

VERSIONS = ["2.4.8", "2.4.9"]


def output_of(version, *arguments):
    binary = build_doctest([FIXTURES / "endings.cpp"], doctest=version)
    return subprocess.run(
        [binary, *arguments], stdout=subprocess.PIPE, stderr=subprocess.STDOUT, check=False
    ).stdout


@cache
def listing_of(version):
    listings = output_of(version, *LIST), output_of(version, *LIST_WITH_SKIPPED)
    return read_listing("tests", *listings)


@cache
def recording(version):
    listing = listing_of(version)
    plain = [case for case in listing.runnable if case.suite.startswith("Plain")]
    invocation = select(listing, plain)
    return invocation, output_of(version, *invocation.arguments)


def read(invocation, pieces, ending):
    stream = Stream(invocation)
    verdicts = [verdict for piece in pieces for verdict in stream.feed(piece)]
    conclusion = stream.finish(ending)
    return verdicts + conclusion.verdicts, conclusion


@pytest.mark.parametrize("version", VERSIONS)
@given(data=st.data())
def test_where_the_stream_is_split_changes_nothing(version, data):
    invocation, output = recording(version)
    cuts = sorted(data.draw(st.lists(st.integers(0, len(output)), max_size=40)))
    pieces = [output[start:end] for start, end in zip([0, *cuts], [*cuts, None], strict=True)]
    assert read(invocation, pieces, Ending(1)) == read(invocation, [output], Ending(1))


@pytest.mark.parametrize("version", VERSIONS)
def test_a_stream_read_byte_by_byte_gives_every_verdict(version):
    invocation, output = recording(version)
    verdicts, _ = read(invocation, [bytes([byte]) for byte in output], Ending(1))
    assert [case for case, _ in verdicts] == list(invocation.cases)
    assert all(case.name.startswith(verdict.outcome) for case, verdict in verdicts)


@pytest.mark.parametrize("version", VERSIONS)
@given(data=st.data(), status=st.sampled_from([0, 1, 137]))
def test_a_stream_that_ends_at_any_byte_costs_at_most_the_open_case(version, data, status):
    invocation, output = recording(version)
    whole, _ = read(invocation, [output], Ending(1))
    part = output[: data.draw(st.integers(0, output.index(b"<OverallResultsTestCases")))]
    verdicts, conclusion = read(invocation, [part], Ending(status))

    ended = [entry for entry in verdicts if entry[1].outcome is not Outcome.CRASHED]
    lost = [case for case, _ in verdicts[len(ended) :]] + list(conclusion.in_doubt)
    assert ended == whole[: len(ended)]
    assert lost in ([], [invocation.cases[len(ended)]])
    assert len(ended) + len(lost) >= part.count(b"<TestCase ") - 1


@pytest.mark.parametrize("attribute", [b"<TestSuite name", b" filename", b" line"])
def test_a_namesake_from_elsewhere_gives_no_verdict(attribute):
    invocation, output = recording("2.4.9")
    other = output.replace(attribute + b'="', attribute + b'="1', 1)
    verdicts, conclusion = read(invocation, [other], Ending(1))
    assert (verdicts, conclusion.in_doubt) == ([], invocation.cases[:1])


def test_totals_that_disagree_put_every_case_in_doubt():
    invocation, output = recording("2.4.9")
    forged = output.replace(b'test_case_success="false"', b'test_case_success="true"', 1)
    assert read(invocation, [forged], Ending(1))[1].in_doubt == invocation.cases


@pytest.mark.parametrize("version", VERSIONS)
@given(data=st.data())
def test_the_binary_takes_a_selection_for_exactly_the_cases_meant(version, data):
    listing = listing_of(version)
    wanted = data.draw(st.sets(st.sampled_from(listing.runnable), min_size=1))
    invocation = select(listing, sorted(wanted, key=listing.positions.get))
    assert invocation.cases and set(invocation.cases) <= wanted

    def lines(*arguments):
        listed = output_of(version, *arguments, "--dt-list-test-cases").splitlines()
        return [line for line in listed if b"<TestCase " in line]

    every = lines("--dt-reporters=xml")
    expected = [every[listing.positions[case] - 1] for case in invocation.cases]
    assert lines(*invocation.arguments) == expected


def test_a_listing_that_is_cut_short_is_none():
    listed = output_of("2.4.9", *LIST)
    assert read_listing("tests", listed[: len(listed) // 2], listed) is None
