"""Judging builds by the bad end's failures, with as many runs as their rates call for."""

import time
from collections import Counter
from collections.abc import Callable, Generator, Sequence
from contextlib import closing
from enum import Enum, auto
from pathlib import Path

from farm.bisecting.evidence import (
    CONFIDENCE,
    RUNS_PER_PROGRESS_LINE,
    Conclusion,
    Ends,
    Evidence,
    Judgement,
    odds_for_each,
    some_of,
)
from farm.bisecting.observations import (
    Focus,
    Observation,
    Obstacle,
    Reading,
    Symptom,
    despite_losses,
)
from farm.bisecting.odds import RunCounts, odds_of_bad, odds_of_differing, rate_ruled_out
from farm.core.errors import UsageError

Observer = Callable[[Path, Focus], Generator[Observation, None, None]]
"""Runs the selection on a bundle for as long as it is asked. Raises DeviceFault."""

_STAGES = (4, 8, 16, 48, 96, 192, 384)
"""A build has had so many runs before another takes its turn on the device."""
_FAILURES_TO_BLAME = 2
"""One may be a rare failure of good builds that has not shown before."""
_RUNS_TO_GIVE_UP = 3
_RUNS_IF_ALWAYS_FAILING = 8
_RUNS_IF_NEVER_FAILING = 48
_FEWEST_RUNS_IF_NEVER_FAILING = 16
_PATIENCE = 600.0
"""Seconds for looking for a failure that the bad end has yet to show."""


class _Runs:
    """All that one build has shown."""

    def __init__(self, bundle: Path, focus: Focus = None) -> None:
        self.bundle = bundle
        self.focus = focus
        self.seen: list[Observation] = []
        self.symptoms: dict[Symptom, str] = {}
        self._readings: dict[Symptom, Counter[Reading]] = {}

    def add(self, observation: Observation) -> None:
        self.seen.append(observation)
        self.symptoms = {**self.symptoms, **observation.symptoms}

    def readings(self, symptom: Symptom) -> Counter[Reading]:
        counts = self._readings.setdefault(symptom, Counter())
        counts.update(each.reading(symptom) for each in self.seen[counts.total() :])
        return counts

    def tally(self, symptom: Symptom, *, absence_passes: bool = True) -> RunCounts:
        counts = self.readings(symptom)
        absent = counts[Reading.ABSENT] if absence_passes else 0
        return RunCounts(counts[Reading.SHOWN], counts[Reading.PASSED] + absent)

    def lacks(self, symptom: Symptom) -> bool:
        return 0 < self.readings(symptom)[Reading.ABSENT] == self.tally(symptom).runs

    def hides(self, symptom: Symptom, *, absence_passes: bool = True) -> bool:
        told = self.tally(symptom, absence_passes=absence_passes).runs
        return not told and len(self.seen) >= _RUNS_TO_GIVE_UP

    @property
    def cannot_run(self) -> bool:
        return len(self.seen) >= _RUNS_TO_GIVE_UP and not any(e.has_verdicts for e in self.seen)

    def evidence(self, judgement: Judgement, symptoms: Sequence[Symptom]) -> Evidence:
        first, *others = symptoms
        tally = self.tally(first)
        if self.lacks(first):
            summary = f"{first.case} is not there, or is skipped"
        elif tally.failures:
            summary = f"{first.case} {first.way} in {tally.failures} of {tally.runs} runs"
        else:
            summary = f"{first.case} passed in {tally.runs} of {tally.runs} runs"
        if others:
            summary += f" (the first of {len(symptoms)} failures searched for)"
        cause = first.cause if tally.failures else None
        output = self.symptoms.get(first, "")
        return Evidence(judgement, summary, tally.runs, tally.failures, cause, output)

    def no_evidence(self, obstacle: Obstacle) -> Evidence:
        return obstacle.as_evidence(len(self.seen))


class _Standing(Enum):
    """Of one of the bad end's symptoms, against the good end."""

    NEW = auto()
    OLD = auto()
    HIDDEN = auto()
    OPEN = auto()


class FailureJudge:
    def __init__(self, observe: Observer, progress: Callable[[str], None] = lambda _: None) -> None:
        self._observe = observe
        self._progress = progress
        self._good_end = _Runs(Path())
        self._bad_end = _Runs(Path())
        self._needed = odds_for_each(1)
        self._risk = 0.0
        self._sought: list[Symptom] = []
        self._old: list[Symptom] = []
        self._first_seen: list[Symptom] = []
        """In the whole selection at the bad end. Some may not show when their cases run alone."""
        self._judged: dict[Judgement, dict[Symptom, RunCounts]] = {each: {} for each in Judgement}
        """What the candidates add to the ends' runs, so that later steps need fewer."""

    def check_ends(self, good: Path, bad: Path, steps: int) -> Ends:
        self._needed = odds_for_each(steps)
        whole = self._bad_end = _Runs(bad)
        self._run(
            whole, _FEWEST_RUNS_IF_NEVER_FAILING, lambda: bool(whole.symptoms) or whole.cannot_run
        )
        if all(each.selects_nothing for each in whole.seen):
            raise UsageError("The selection matches no case at the bad end. Is a name mistyped?")
        self._first_seen = list(whole.symptoms)
        if whole.symptoms and not whole.seen[-1].all_failed:
            # Repeating only what failed is far quicker, but a failure may need the cases before it.
            focus = _cases_of(self._first_seen)
            if (ends := self._compare(_Runs(good, focus), _Runs(bad, focus))).differ:
                return ends
        return self._compare(_Runs(good), whole)

    def _compare(self, good_end: _Runs, bad_end: _Runs) -> Ends:
        self._good_end, self._bad_end = good_end, bad_end
        self._run_ends()
        self._sought, self._old = self._with(_Standing.NEW), self._with(_Standing.OLD)
        if not self._sought:
            return self._ends_without_a_search()
        self._old = [
            each
            for each in self._bad_end.symptoms
            if each in self._good_end.symptoms and each not in self._sought
        ]
        self._risk = len(self._bad_end.symptoms) / max(map(self._odds_of_new, self._sought))
        return Ends(
            True,
            f"Searching for where this began: {some_of(self._sought)}.",
            self._good_end.evidence(Judgement.GOOD, self._sought),
            self._bad_end.evidence(Judgement.BAD, self._sought),
        )

    def judge(self, bundle: Path) -> Evidence:
        runs = _Runs(bundle, self._bad_end.focus and _cases_of(self._sought))
        good = self._good_end
        return despite_losses(
            lambda: self._judge(runs), lambda: self._run(good, len(good.seen) + 1)
        )

    def _judge(self, runs: _Runs) -> Evidence:
        for stage in _STAGES:
            self._run(runs, stage, until=lambda: self._judgement(runs) is not None)
            if not self._judgement(runs) and runs.symptoms.keys() & self._sought:
                # The good end may fail now and then too, and only more runs of it can tell.
                self._run(self._good_end, stage, until=lambda: self._judgement(runs) is not None)
            if judgement := self._judgement(runs):
                return self._accept(runs, judgement)
        found = runs.evidence(Judgement.NO_EVIDENCE, self._sought)
        summary = f"{found.summary}, which is like neither end"
        return runs.no_evidence(Obstacle(summary, None, found.output))

    def conclude(self) -> Conclusion:
        notes = []
        seen = dict.fromkeys([*self._first_seen, *self._bad_end.symptoms])
        if rest := [each for each in seen if each not in (*self._sought, *self._old)]:
            notes.append(
                f"The answer does not account for this at the bad end: {some_of(rest)}. "
                "It may have begun elsewhere, so search for it on its own."
            )
        if self._old:
            notes.append(f"This is left out, since the good end has it too: {some_of(self._old)}.")
        if added := [each.case for each in self._sought if self._good_end.lacks(each)]:
            notes.append(
                f"The good end does not have {some_of(dict.fromkeys(added))}, so a build without "
                "it counted as good. If the answer adds the case, the fault may be older."
            )
        for symptom in self._sought[:1]:
            good, bad = self._pools(symptom)
            if good.failures or bad.passes:
                notes.append(
                    f"The failure is flaky. It showed in {bad.failures} of {bad.runs} runs of bad "
                    f"builds, and in {good.failures} of {good.runs} runs of good ones."
                )
        return Conclusion(max(0.0, 1 - self._risk), tuple(map(str, self._sought)), tuple(notes))

    def _run(self, runs: _Runs, up_to: int, until: Callable[[], bool] = lambda: False) -> None:
        whose = {self._good_end: " of the good end", self._bad_end: " of the bad end"}.get(runs, "")
        with closing(self._observe(runs.bundle, runs.focus)) as observations:
            while len(runs.seen) < up_to and not until():
                runs.add(next(observations))
                if len(runs.seen) % RUNS_PER_PROGRESS_LINE == 0:
                    self._progress(f"{len(runs.seen)} runs{whose} so far")

    def _run_ends(self) -> None:
        good, bad, began = self._good_end, self._bad_end, time.monotonic()

        def is_settled() -> bool:
            if bad.cannot_run or self._with(_Standing.NEW):
                return True
            is_late = time.monotonic() > began + _PATIENCE
            enough = _FEWEST_RUNS_IF_NEVER_FAILING if is_late else _RUNS_IF_NEVER_FAILING
            may_show_more = len(bad.seen) < enough and self._bad_end_has_passes()
            return not (self._with(_Standing.OPEN) or may_show_more)

        for stage in _STAGES:
            self._run(bad, stage, until=is_settled)
            if self._with(_Standing.OPEN):
                self._run(good, stage, until=is_settled)

    def _bad_end_has_passes(self) -> bool:
        seen = self._bad_end.seen
        return not (self._bad_end.symptoms and all(each.all_failed for each in seen))

    def _with(self, standing: _Standing) -> list[Symptom]:
        return [each for each in self._bad_end.symptoms if self._standing(each) is standing]

    def _standing(self, symptom: Symptom) -> _Standing:
        good, bad = self._good_end.tally(symptom), self._bad_end.tally(symptom)
        if self._good_end.hides(symptom):
            return _Standing.HIDDEN
        odds = self._odds_of_new(symptom)
        if odds >= self._needed * len(self._bad_end.symptoms):
            return _Standing.NEW if bad.rate > good.rate else _Standing.OLD
        always_fails = not good.passes and good.failures >= _RUNS_IF_ALWAYS_FAILING
        looks_alike = good.failures and odds < 1 and len(self._good_end.seen) >= _STAGES[-1]
        return _Standing.OLD if always_fails or looks_alike else _Standing.OPEN

    def _odds_of_new(self, symptom: Symptom) -> float:
        return odds_of_differing(self._good_end.tally(symptom), self._bad_end.tally(symptom))

    def _ends_without_a_search(self) -> Ends:
        good, bad = self._good_end, self._bad_end
        not_run = Evidence(Judgement.NO_EVIDENCE, "not run, since the bad end showed no failure")
        if hidden := self._with(_Standing.HIDDEN):
            at_good = good.no_evidence(good.seen[-1].obstacle(hidden[0]))
            summary = f"The good end is no evidence: {at_good.sentence} Choose another."
            return Ends(None, summary, at_good, bad.evidence(Judgement.BAD, hidden))
        if unsure := self._with(_Standing.OPEN):
            summary = f"The ends are too alike to search for this: {some_of(unsure)}."
            at_good = good.evidence(Judgement.NO_EVIDENCE, unsure)
            return Ends(None, summary, at_good, bad.evidence(Judgement.NO_EVIDENCE, unsure))
        at_good = good.evidence(Judgement.BAD, self._old) if self._old else not_run
        complete = sum(each.is_complete for each in bad.seen)
        if not complete:
            at_bad = bad.no_evidence(bad.seen[-1].obstacle())
            return Ends(None, f"The bad end is no evidence: {at_bad.sentence}", at_good, at_bad)
        if self._old:
            summary = f"The ends do not differ. The good end has this too: {some_of(self._old)}."
            return Ends(False, summary, at_good, bad.evidence(Judgement.BAD, self._old))
        rate = rate_ruled_out(complete, CONFIDENCE)
        summary = (
            f"Nothing failed in {complete} runs of the bad end. With {CONFIDENCE:.0%} confidence, "
            f"no failure shows there in more than {rate:.0%} of runs."
        )
        at_bad = Evidence(Judgement.GOOD, f"nothing failed in {complete} runs", complete)
        return Ends(False, summary, at_good, at_bad)

    def _pools(self, symptom: Symptom) -> tuple[RunCounts, RunCounts]:
        """The runs of all good builds, and of all bad ones."""
        good, bad = (self._judged[each] for each in (Judgement.GOOD, Judgement.BAD))
        return (
            self._good_end.tally(symptom) + good.get(symptom, RunCounts()),
            self._bad_end.tally(symptom) + bad.get(symptom, RunCounts()),
        )

    def _tally(self, runs: _Runs, symptom: Symptom) -> RunCounts:
        """A case that the good end lacks has yet to be added. Any other was taken away."""
        return runs.tally(symptom, absence_passes=self._good_end.lacks(symptom))

    def _odds(self, runs: _Runs, symptom: Symptom) -> float:
        return odds_of_bad(self._tally(runs, symptom), *self._pools(symptom))

    def _shown(self, runs: _Runs) -> list[Symptom]:
        # Each symptom is one more chance of a false alarm.
        needed = self._needed * len(self._sought)
        return [
            each
            for each in self._sought
            if runs.tally(each).failures >= _FAILURES_TO_BLAME and self._odds(runs, each) >= needed
        ]

    def _is_free_of(self, runs: _Runs, symptom: Symptom) -> bool:
        is_unheard_of = symptom in runs.symptoms and not self._pools(symptom)[0].failures
        return not is_unheard_of and self._odds(runs, symptom) <= 1 / self._needed

    def _hidden(self, runs: _Runs) -> list[Symptom]:
        lacks = self._good_end.lacks
        return [each for each in self._sought if runs.hides(each, absence_passes=lacks(each))]

    def _judgement(self, runs: _Runs) -> Judgement | None:
        if self._shown(runs):
            return Judgement.BAD
        hidden = self._hidden(runs)
        if all(each in hidden or self._is_free_of(runs, each) for each in self._sought):
            return Judgement.NO_EVIDENCE if hidden else Judgement.GOOD
        return None

    def _accept(self, runs: _Runs, judgement: Judgement) -> Evidence:
        if judgement is Judgement.NO_EVIDENCE:
            return runs.no_evidence(runs.seen[-1].obstacle(self._hidden(runs)[0]))
        odds = max(self._odds(runs, each) for each in self._sought)
        if judgement is Judgement.BAD:
            self._risk += len(self._sought) / odds
            # The others began later, or have not been shown to be here.
            self._sought = self._shown(runs)
        else:
            self._risk += odds
        pool = self._judged[judgement]
        for each in self._sought:
            pool[each] = pool.get(each, RunCounts()) + self._tally(runs, each)
        return runs.evidence(judgement, self._sought)


def _cases_of(symptoms: Sequence[Symptom]) -> Focus:
    return dict.fromkeys((each.cell, each.case) for each in symptoms)
