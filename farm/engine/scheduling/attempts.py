"""Each case's attempts, and the one result that is drawn from them."""

from msgspec.structs import replace

from farm.config import Config
from farm.core.cells import Case, Cell, Kind
from farm.core.gate import FLAKY_RETRIES
from farm.core.results import Attempt, Flag, Outcome, Result, Verdict
from farm.engine.scheduling.suspects import TAKES_DEVICE_DOWN


class Attempts:
    """Holds a case only while more attempts may come, so memory does not grow with a run."""

    def __init__(self) -> None:
        self._failures: dict[tuple[Cell, Case], list[tuple[str, Verdict]]] = {}

    def result(self, cell: Cell, case: Case, device: str, verdict: Verdict) -> Result:
        """The result, if this verdict were to follow the attempts that have been kept."""
        attempts = self._failures.get((cell, case), [])
        if verdict.outcome is not Outcome.NOT_RUN:
            attempts = [*attempts, (device, verdict)]
        if attempts:
            verdict = attempts[-1][1]
        if len(attempts) > 1 and verdict.outcome is Outcome.PASSED:
            # What went wrong is the news.
            flaky = [] if Flag.ORDER_DEPENDENT in verdict.flags else [Flag.FLAKY]
            output = attempts[0][1].output
            if culprit := verdict.details.get("after"):
                output = f"{output}\nIt passes alone, and fails after {culprit}.".lstrip()
            verdict = replace(verdict, output=output, flags=(*verdict.flags, *flaky))
        made = tuple(Attempt(name, each.outcome, each.seconds) for name, each in attempts)
        return replace(result_of(cell, case, verdict), attempts=made)

    def remember(self, result: Result) -> None:
        """A failure from before the run was resumed, which is due another attempt."""
        verdict = Verdict(result.outcome, 0, result.output, details=result.details)
        self._failures[result.cell, result.case] = [
            (each.device, replace(verdict, outcome=each.outcome, seconds=each.seconds))
            for each in result.attempts
        ]

    def keep(self, cell: Cell, case: Case, device: str, verdict: Verdict) -> None:
        self._failures.setdefault((cell, case), []).append((device, verdict))

    def forget(self, cell: Cell, case: Case) -> None:
        self._failures.pop((cell, case), None)


def is_due_a_retry(result: Result, config: Config) -> bool:
    return (
        result.outcome.is_failure
        and result.case.kind is not Kind.PROCESS
        and result.cause != TAKES_DEVICE_DOWN
        and len(result.attempts) <= _retries_for(result, config)
    )


def _retries_for(failure: Result, config: Config) -> int:
    retries, baseline = (
        config.settings(failure.cell, failure.case).retries,
        config.criteria.baseline,
    )
    is_flaky = baseline and (failure.cell, failure.case.id) in baseline.flaky
    return max(retries, FLAKY_RETRIES) if is_flaky else retries


def fails_the_run(result: Result, config: Config) -> bool:
    """Whether that is certain. Under a gate it is not, since the failure may be an old one."""
    return result.is_unexpected_failure and not config.criteria.baseline


def result_of(cell: Cell, case: Case, verdict: Verdict) -> Result:
    return Result(
        cell,
        case,
        verdict.outcome,
        verdict.seconds,
        verdict.output,
        verdict.cause,
        verdict.blame,
        verdict.flags,
        verdict.details,
    )
