"""Straight histories of builds, real or drawn from a seed, and a plain search of one."""

import math
import random
import shutil
from dataclasses import dataclass
from pathlib import Path

from farm.bisecting.evidence import Judgement
from farm.bisecting.failures import FailureJudge
from farm.bisecting.observations import Observation, Symptom
from farm.core.cells import Case, Cell, Kind
from farm.core.results import Outcome
from tests.lab.compilers import build_doctest
from tests.project import FIXTURES

COMMITS = 32
CELL, CASE = Cell("board", "2.7", "common"), Case.named(Kind.TEST, "Conv")
PASS = Observation({(CELL, CASE): Outcome.PASSED}, {}, {CELL})
FAILURE = Observation(
    {(CELL, CASE): Outcome.FAILED}, {Symptom(CELL, CASE, Outcome.FAILED): ""}, {CELL}
)


def search(judge, builds):
    """The first bad build's index. None where the ends or a step give no answer."""
    good, bad = 0, len(builds) - 1
    if not judge.check_ends(builds[good], builds[bad], math.ceil(math.log2(bad))).differ:
        return None
    while bad - good > 1:
        middle = (good + bad) // 2
        judgement = judge.judge(builds[middle]).judgement
        if judgement is Judgement.NO_EVIDENCE:
            return None
        good, bad = (middle, bad) if judgement is Judgement.GOOD else (good, middle)
    return bad


@dataclass
class Searched:
    culprit: int
    found: int | None
    runs: int
    confidence: float


def seeded_search(seed, bad_rate, good_rate=0.0):
    chance, runs = random.Random(seed), 0
    culprit = chance.randrange(1, COMMITS)

    def observe(build, focus):
        nonlocal runs
        rate = bad_rate if int(build.name) >= culprit else good_rate
        while True:
            runs += 1
            yield FAILURE if chance.random() < rate else PASS

    judge = FailureJudge(observe)
    found = search(judge, [Path(str(number)) for number in range(COMMITS)])
    return Searched(culprit, found, runs, judge.conclude().confidence)


def breaking_bundle(folder, with_added=False, **behaviours):
    """Of fixtures/breaking.cpp, with what each of its cases is to do."""
    flags = ["-DWITH_ADDED"] if with_added else []
    (folder / "delegate").mkdir(parents=True)
    shutil.copy(build_doctest([FIXTURES / "breaking.cpp"], flags=flags), folder / "delegate")
    for case, behaviour in behaviours.items():
        (folder / "delegate" / case).write_text(behaviour)
    return folder
