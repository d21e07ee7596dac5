"""Judging builds by a model's latency, each in turn with the good end on one device."""

from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from itertools import cycle, islice, starmap
from math import sqrt
from pathlib import Path
from statistics import median

from msgspec import Struct

from farm.analysis.estimates import MARGIN, MOST_ROUNDS, compare_in_turn, ratio_of
from farm.bisecting.evidence import (
    RUNS_PER_PROGRESS_LINE,
    Conclusion,
    Ends,
    Evidence,
    Judgement,
    odds_for_each,
    some_of,
)
from farm.bisecting.observations import Observation, Obstacle, despite_losses
from farm.bisecting.odds import odds_against_a_coin
from farm.bisecting.trying import TRIES_OF_A_DEVICE, Trials
from farm.config import DeviceSpec
from farm.core.cells import Case, Cell
from farm.core.errors import DeviceFault, Fault
from farm.core.results import Outcome
from farm.core.speed import SpeedFinding
from farm.engine import make_plan
from farm.engine.connecting import Connector
from farm.engine.leasing import RunContext, telling
from farm.engine.workloads.models import ModelWorkload
from farm.engine.workloads.slowdowns import ROUND_BUDGET
from farm.models.timing import NotTimed, time_model
from farm.targets.leases import Holder
from farm.targets.shell import Shell

_MOST_ROUNDS = 2 * MOST_ROUNDS
"""More than a run allows itself, since a commit that is left open costs another build."""


class _Model(Struct, frozen=True):
    cell: Cell
    case: Case

    def __str__(self) -> str:
        return f"{self.case} on {self.cell}"


class _Rounds(Struct, frozen=True):
    """Each has one latency of the good end's, and one of the candidate's."""

    old: list[float] = []
    new: list[float] = []

    @property
    def ratio(self) -> float:
        return compare_in_turn(self.old, self.new).ratio

    @property
    def finding(self) -> SpeedFinding:
        return compare_in_turn(self.old, self.new).finding

    def odds_about(self, ratio: float) -> float:
        """That the true ratio lies on the side of this one where most rounds do."""
        above = sum(ratio_of(*pair) > ratio for pair in zip(self.new, self.old, strict=True))
        return odds_against_a_coin(above, len(self.new))

    def evidence(self, judgement: Judgement, model: _Model) -> Evidence:
        summary = (
            f"{model.case} took {self.ratio:.2f} times as long as at the good end "
            f"({_in_ms(self.new)} against {_in_ms(self.old)}, in {len(self.new)} rounds)"
        )
        return Evidence(judgement, summary, len(self.new), ratio=self.ratio)


class SlowdownJudge:
    def __init__(self, trials: Trials, progress: Callable[[str], None]) -> None:
        self._trials = trials
        self._progress = progress
        self._good_end = Path()
        self._needed = odds_for_each(1)
        self._risk = 0.0
        self._slower: dict[_Model, _Rounds] = {}
        """At the bad end, the worst first. That one is searched for."""
        self._sides: dict[Judgement, float] = {}
        """The ratios of the closest good and bad builds so far."""

    def check_ends(self, good: Path, bad: Path, steps: int) -> Ends:
        self._good_end, self._needed = good, odds_for_each(steps)
        ends = {"good": self._observe(good), "bad": self._observe(bad)}
        timed, unsure = {}, []
        for model in starmap(_Model, {**ends["good"].outcomes, **ends["bad"].outcomes}):
            if all(_outcome(each, model) is Outcome.SKIPPED for each in ends.values()):
                continue
            found = _obstacle_at_an_end(ends, model) or self._time(bad, model, self._tells_ends)
            if isinstance(found, Obstacle):
                unsure.append(found.as_evidence())
            elif self._tells_ends(found):
                timed[model] = found
            else:
                unsure.append(found.evidence(Judgement.NO_EVIDENCE, model))
        ranked = sorted(timed.items(), key=lambda each: -each[1].ratio)
        self._slower = {
            model: each for model, each in ranked if each.finding is SpeedFinding.SLOWER
        }
        if not self._slower and (unsure or not ranked):
            why = unsure[0] if unsure else ends["bad"].obstacle().as_evidence()
            return Ends(None, f"farm cannot tell if the ends differ: {why.sentence}", why, why)
        model, rounds = ranked[0]
        summary = f"{model.case} took {_in_ms(rounds.old)}"
        at_good = Evidence(Judgement.GOOD, summary, len(rounds.old), ratio=1.0)
        if not self._slower:
            summary = "The ends do not differ: no selected model is slower at the bad end."
            return Ends(False, summary, at_good, rounds.evidence(Judgement.GOOD, model))
        model, rounds = self._sought
        self._risk = 1 / rounds.odds_about(MARGIN)
        self._sides = {Judgement.GOOD: 1.0, Judgement.BAD: rounds.ratio}
        summary = f"Searching for where {model} became {rounds.ratio:.2f} times as slow."
        return Ends(True, summary, at_good, rounds.evidence(Judgement.BAD, model))

    def judge(self, bundle: Path) -> Evidence:
        return despite_losses(lambda: self._judge(bundle), lambda: self._observe(self._good_end))

    def _judge(self, bundle: Path) -> Evidence:
        model, at_bad_end = self._sought
        # Half of the way, so that a slight slowdown is not blamed for a large one that follows.
        halfway = sqrt(at_bad_end.ratio)

        def tells(rounds: _Rounds) -> bool:
            return rounds.odds_about(halfway) >= self._needed

        found = _obstacle(self._observe(bundle), model) or self._time(bundle, model, tells)
        if isinstance(found, Obstacle):
            return found.as_evidence()
        if not tells(found):
            return found.evidence(Judgement.NO_EVIDENCE, model)
        judgement = Judgement.BAD if found.ratio > halfway else Judgement.GOOD
        self._risk += 1 / found.odds_about(halfway)
        self._sides[judgement] = found.ratio
        return found.evidence(judgement, model)

    def conclude(self) -> Conclusion:
        (model, rounds), notes = self._sought, []
        step = self._sides[Judgement.BAD] / self._sides[Judgement.GOOD]
        if step < rounds.ratio**0.75:
            notes.append(
                f"The answer accounts for a factor of {step:.2f}, out of {rounds.ratio:.2f} "
                "between the ends. Other commits add the rest."
            )
        if others := list(self._slower)[1:]:
            notes.append(f"Also slower at the bad end, and not searched for: {some_of(others)}.")
        sought = f"{model} is {rounds.ratio:.2f} times as slow at the bad end"
        return Conclusion(max(0.0, 1 - self._risk), (sought,), tuple(notes))

    @property
    def _sought(self) -> tuple[_Model, _Rounds]:
        return next(iter(self._slower.items()))

    def _tells_ends(self, rounds: _Rounds) -> bool:
        if rounds.finding is SpeedFinding.SLOWER:
            return rounds.odds_about(MARGIN) >= self._needed
        return rounds.finding is not SpeedFinding.UNSURE

    def _observe(self, bundle: Path) -> Observation:
        """The latency of a model that gives wrong outputs says nothing."""
        with closing(self._trials.observe(bundle)) as observations:
            return next(observations)

    def _time(
        self, bundle: Path, model: _Model, is_enough: Callable[[_Rounds], bool]
    ) -> _Rounds | Obstacle:
        """Raises DeviceFault if no device lasts for all the rounds."""
        workloads = [self._workload(each, model) for each in (self._good_end, bundle)]
        devices = workloads[0].target.devices
        for spec in islice(cycle(devices), TRIES_OF_A_DEVICE * len(devices)):
            try:
                with self._timers(workloads, model, spec) as timers:
                    return self._in_turn(timers, model, is_enough)
            except DeviceFault as fault:
                last = fault
            except Fault as fault:
                return Obstacle.of(fault.cause, str(fault))
            except NotTimed as why:
                return Obstacle(f"{model.case} could not be timed: {why}", None)
        raise last

    def _in_turn(
        self, timers: list[Callable[[], float]], model: _Model, is_enough: Callable[[_Rounds], bool]
    ) -> _Rounds:
        rounds = _Rounds()
        sides = list(zip((rounds.old, rounds.new), timers, strict=True))
        for number in range(1, _MOST_ROUNDS + 1):
            for latencies, timer in sides:
                latencies.append(timer())
            sides.reverse()  # Whichever runs second finds the device warmer.
            if number % RUNS_PER_PROGRESS_LINE == 0:
                self._progress(f"{number} rounds of {model.case} so far")
            if is_enough(rounds):
                break
        return rounds

    def _workload(self, bundle: Path, model: _Model) -> ModelWorkload:
        workloads = make_plan(self._trials.request(bundle)).workloads
        return next(e for e in workloads if isinstance(e, ModelWorkload) and model.cell in e.cells)

    @contextmanager
    def _timers(
        self, workloads: list[ModelWorkload], model: _Model, spec: DeviceSpec
    ) -> Iterator[list[Callable[[], float]]]:
        """Each times the model with one workload's bundle, in a process of its own."""
        trials, target = self._trials, workloads[0].target
        holder = Holder.here("farm bisect")
        context = RunContext(workloads[0].config, trials.state_dir, holder, trials.wait)
        connector = Connector(context, target, spec, telling(trials.listener, target, spec))
        budget = trials.config.settings(model.cell, model.case).timing or ROUND_BUDGET

        def timer(workload: ModelWorkload) -> Callable[[], float]:
            workload.check()
            executor = workload.install(device, shell).executor(shell, model.cell, model.case)
            side = executor.reference if trials.config.delegate == "none" else executor.delegated
            loaded = workload.selected.models[model.case]
            return lambda: time_model(loaded, side, min(budget, ROUND_BUDGET)).median

        try:
            device = connector.connect(again=False)
            with Shell(device.session) as shell:
                try:
                    yield [*map(timer, workloads)]
                except (NotTimed, Fault):
                    device.session.confirm()  # A device that is going down can cause any fault.
                    raise
        finally:
            connector.hang_up()


def _outcome(observation: Observation, model: _Model) -> Outcome | None:
    return observation.outcomes.get((model.cell, model.case))


def _obstacle(observation: Observation, model: _Model) -> Obstacle | None:
    if _outcome(observation, model) is Outcome.PASSED:
        return None
    for symptom, output in observation.symptoms.items():
        if _Model(symptom.cell, symptom.case) == model:
            return Obstacle(
                f"{model.case} {symptom.way}, so it was not timed", symptom.cause, output
            )
    return observation.obstacle()


def _obstacle_at_an_end(ends: dict[str, Observation], model: _Model) -> Obstacle | None:
    for name, observation in ends.items():
        if found := _obstacle(observation, model):
            return Obstacle(f"at the {name} end, {found.summary}", found.cause, found.output)
    return None


def _in_ms(latencies: list[float]) -> str:
    return f"{median(latencies) * 1000:.3g} ms"
