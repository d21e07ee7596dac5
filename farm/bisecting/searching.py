"""The search itself: both ends, and then whichever candidate tells the most."""

from collections.abc import Callable, Collection, Mapping, Sequence
from enum import StrEnum
from pathlib import Path

from msgspec import Struct

from farm.bisecting.builds import NotBuilt
from farm.bisecting.candidates import Candidate, Candidates, Culprit
from farm.bisecting.evidence import Conclusion, Evidence, Judge, Judgement
from farm.core.errors import Fault
from farm.core.words import plural


class SearchEnding(StrEnum):
    FOUND = "found"
    ENDS_ALIKE = "ends_alike"
    CANNOT_TELL = "cannot_tell"


class Step(Struct, frozen=True):
    candidate: Candidate
    evidence: Evidence


class SearchAnswer(Struct, frozen=True, kw_only=True):
    ending: SearchEnding
    reason: str
    """Whole sentences: what was searched for, or why there is no first bad one."""
    noun: str
    good: Candidate
    bad: Candidate
    steps: Sequence[Step]
    builds: int
    candidates: Sequence[Candidate] = ()
    """Those that may be the first bad one, oldest first."""
    culprit: Culprit | None = None
    sides: Sequence[Step] = ()
    """The steps just before the candidates, and the one at their end."""
    conclusion: Conclusion | None = None

    @property
    def first_bad(self) -> Candidate | None:
        return self.candidates[0] if self.ending is SearchEnding.FOUND else None


def next_to_try(left: Mapping[str, int], tried: Collection[str]) -> str | None:
    """The best one by `Candidates.left`, but away from those that gave no evidence.

    What keeps one commit from building is seldom mended in the very next.
    """
    useless = [place for place, name in enumerate(left) if name in tried and left[name]]
    places = {name: place for place, name in enumerate(left) if name not in tried}

    def merit(name: str) -> tuple[bool, int, int]:
        gaps = [places[name] - other for other in useless]
        is_between = bool(gaps) and min(gaps) < 0 < max(gaps)
        return not is_between, min([left[name], *map(abs, gaps)]), left[name]

    return max(places, key=merit, default=None)


class Search:
    def __init__(
        self, candidates: Candidates, judge: Judge, progress: Callable[[str], None]
    ) -> None:
        self._candidates = candidates
        self._judge = judge
        self._progress = progress
        self._steps: dict[str, Step] = {}
        self._goods = [candidates.good]
        self._bad = candidates.bad
        self._ends_differ = False

    def run(self) -> SearchAnswer:
        try:
            return self._search()
        except Fault as fault:
            return self._answer(SearchEnding.CANNOT_TELL, f"The search had to stop. {fault}")

    def _search(self) -> SearchAnswer:
        candidates = self._candidates
        good, bad, forks = candidates.good, candidates.bad, candidates.forks()
        bundles = self._bundle_of_end("good", good), self._bundle_of_end("bad", bad)
        self._progress("Checking both ends")
        ends = self._judge.check_ends(*bundles, steps=_steps_for(self._left()) + len(forks))
        self._note(good, ends.good)
        self._note(bad, ends.bad)
        if not ends.differ:
            ending = SearchEnding.CANNOT_TELL if ends.differ is None else SearchEnding.ENDS_ALIKE
            return self._answer(ending, ends.summary)
        self._progress(ends.summary)
        for fork in forks:
            if (judgement := self._try(fork, "Where the ends parted")) is not Judgement.GOOD:
                return self._answer(SearchEnding.CANNOT_TELL, self._about_fork(fork, judgement))
        self._ends_differ = True
        while name := next_to_try(left := self._left(), self._steps):
            to_go = f"about {plural(_steps_for(left), 'step')}"
            self._try(name, f"{plural(len(left), candidates.noun)} left, {to_go}")
        if len(left) == 1:
            if parent := self._bad_parent():
                self._bad = bad  # What was bad on that branch says nothing of the new fault.
                return self._answer(SearchEnding.CANNOT_TELL, self._about_old_branch(parent))
            return self._answer(SearchEnding.FOUND, ends.summary)
        why = "All but the last of the candidates gave no evidence, so farm cannot get closer."
        return self._answer(SearchEnding.CANNOT_TELL, f"{ends.summary} {why}")

    def _left(self) -> dict[str, int]:
        return self._candidates.left(self._goods, self._bad)

    def _bad_parent(self) -> str | None:
        """git takes all that is before a good commit for good, though it may lack a fix."""
        parents = self._candidates.just_before(self._bad)
        if not parents or any(each in self._steps for each in parents):
            return None
        judgement = self._try(parents[0], "Where its branch began")
        return parents[0] if judgement is Judgement.BAD else None

    def _bundle_of_end(self, which: str, name: str) -> Path:
        self._progress(f"The {which} end: {self._candidates.describe(name)}")
        try:
            return self._candidates.bundle_of(name)
        except NotBuilt as fault:
            self._note(name, _not_built(fault))
            advice = f"The {which} end does not build. Mend the build, or give another --{which}."
            raise Fault(fault.cause, advice) from fault

    def _try(self, name: str, why: str) -> Judgement:
        self._progress(f"{why}: trying {self._candidates.describe(name)}")
        try:
            evidence = self._judge.judge(self._candidates.bundle_of(name))
        except NotBuilt as fault:
            evidence = _not_built(fault)
        self._note(name, evidence)
        if evidence.judgement is Judgement.GOOD:
            self._goods.append(name)
        elif evidence.judgement is Judgement.BAD:
            self._bad = name
        return evidence.judgement

    def _note(self, name: str, evidence: Evidence) -> None:
        self._steps[name] = step = Step(self._candidates.describe(name), evidence)
        self._progress(f"  {step_words(step)}")

    def _about_fork(self, fork: str, judgement: Judgement) -> str:
        where = f"The ends parted at {self._candidates.describe(fork)}"
        if judgement is Judgement.BAD:
            where += ", which is bad already: the good end has a fix that the bad end lacks."
        else:
            where += ", which gave no evidence, so the fault may be older than that."
        return f"{where} Give --good a commit from before it."

    def _about_old_branch(self, start: str) -> str:
        return (
            "The search led into a branch that began before an earlier fix, at "
            f"{self._candidates.describe(start)}, which is bad already. Give --good the commit "
            "that merged the branch. If that is bad too, give --bad its first parent."
        )

    def _answer(self, ending: SearchEnding, reason: str) -> SearchAnswer:
        candidates = self._candidates
        left = list(self._left()) if self._ends_differ else []
        before = [each for name in left for each in candidates.just_before(name)]
        goods = [name for name in self._goods if name in before] or self._goods[-1:]
        sides = [*goods, self._bad] if left else self._steps
        return SearchAnswer(
            ending=ending,
            reason=reason,
            noun=candidates.noun,
            good=candidates.describe(candidates.good),
            bad=candidates.describe(candidates.bad),
            steps=list(self._steps.values()),
            builds=candidates.builds,
            candidates=[candidates.describe(name) for name in left],
            culprit=candidates.culprit(self._bad) if ending is SearchEnding.FOUND else None,
            sides=[self._steps[name] for name in sides],
            conclusion=self._judge.conclude() if left else None,
        )


def step_words(step: Step) -> str:
    judgement = step.evidence.judgement.replace("_", " ")
    return f"{judgement}: {step.candidate}: {step.evidence.summary}"


def _steps_for(left: Collection[str]) -> int:
    return (len(left) - 1).bit_length()


def _not_built(fault: NotBuilt) -> Evidence:
    summary = "it does not build"
    return Evidence(Judgement.NO_EVIDENCE, summary, cause=fault.cause, output=str(fault))
