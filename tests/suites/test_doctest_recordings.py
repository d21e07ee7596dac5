"""A real DelegateUnitTests of Arm NN 21.08, with doctest 2.4.6."""

import re
from collections import Counter

import pytest

from farm.core.cells import ARMNN_BACKENDS, backend_of
from farm.core.output import Ending
from farm.suites.doctest.listing import read_listing
from farm.suites.doctest.selecting import Invocation, select
from farm.suites.doctest.stream import Stream
from tests.recordings import recording


@pytest.fixture
def listing():
    listed = recording("armnn-list.xml").read_bytes()
    return read_listing("DelegateUnitTests", listed, listed)


def read(name, listing, cases, status):
    stream = Stream(Invocation(tuple(cases), listing.cases))
    verdicts = stream.feed(recording(name).read_bytes())
    conclusion = stream.finish(Ending(status))
    assert (conclusion.in_doubt, conclusion.process) == ((), None)
    return [verdict for _, verdict in verdicts + conclusion.verdicts]


def test_the_listing(listing):
    assert len({case.id for case in listing.cases}) == 592
    backends = Counter(backend_of(case, ARMNN_BACKENDS) for case in listing.cases)
    assert backends == {"CpuRef": 207, "CpuAcc": 190, "GpuAcc": 188, "common": 7}


@pytest.mark.parametrize("backend", ARMNN_BACKENDS)
def test_one_process_runs_a_whole_backend(listing, backend):
    cases = [case for case in listing.cases if backend_of(case, ARMNN_BACKENDS) == backend]
    assert select(listing, cases).cases == tuple(cases)


def test_a_crash_says_nothing_of_the_cases_after_it(listing):
    cases = [case for case in listing.cases if "CpuRef" in case.suite]
    verdicts = read("armnn-cpuref-crash.xml", listing, cases, 139)
    assert [verdict.outcome for verdict in verdicts] == ["passed"] * 6 + ["crashed"]
    assert "required_bytes != bytes" in verdicts[-1].output


def test_a_missing_backend(listing):
    name = "armnn-missing-backend.xml"
    suites = re.findall(r'<TestSuite name="(\w+)"', recording(name).read_text())
    verdicts = read(name, listing, [case for case in listing.cases if case.suite in suites], 1)
    assert Counter(verdict.outcome for verdict in verdicts) == {"passed": 5, "failed": 8}
