"""What must hold where the devices of a target differ."""

from farm.core.cells import Kind
from farm.core.events import CaseFinished, ProblemFound
from farm.core.results import DEVICE_SICK, ONLY_ON, Outcome
from tests.simulator.checks import Violation, failed_on
from tests.simulator.scenarios import Does

_GOOD_CASES_FOR_PROOF = 3
_HARMS_ITS_DEVICE = (Does.RESTART, Does.RESTART_AT_ONCE, Does.KILL_THE_LINK)


def check_siblings(world):
    run, scenario, events = world.runs[-1], world.scenario, world.stored.events
    problems = [each.problem for each in events if isinstance(each, ProblemFound)]
    named = {each.device for each in problems if each.cause == DEVICE_SICK}
    sick = {name for name, each in scenario.ailments.items() if each.only is None}
    if named - sick:
        raise Violation("false-sick", f"{named - sick} does not fail everything.")
    for result in run.results:
        if (device := result.details.get(ONLY_ON)) and device not in scenario.ailments:
            raise Violation("false-only", f"{result.case.name} does not follow {device}.")
    # A retry in `common` may enter any backend that the target lists.
    for process in () if scenario.config.backend_subcases else world.processes:
        lacking = scenario.lacking.get(process.link.device.name)
        if any(cell.backend == lacking for cell, _ in process.ran):
            raise Violation("lacking", f"{process.link.device.name} was given {lacking}.")
    is_harmed = any(each.does in _HARMS_ITS_DEVICE for each in scenario.cases)
    if len(world.runs) == 1 and not (world.farm.was_struck or is_harmed):
        _check_failures_stand(world, named)
        _check_good_cases_pass(world, sick)


def _check_failures_stand(world, named):
    """Only a device that is named loses its failures."""
    results = {(each.cell, each.case): each for each in world.runs[-1].results}
    for result in (each.result for each in world.stored.events if isinstance(each, CaseFinished)):
        place = result.cell, result.case
        if place not in world.scenario.planned or result.outcome is not Outcome.FAILED:
            continue
        if lost := failed_on(result) - named - failed_on(results[place]):
            raise Violation("excused", f"{result.case.name} failed on {lost}, which is not shown.")


def _check_good_cases_pass(world, sick):
    """A limit: it takes three good cases, which the device can run, to prove that it is sick."""
    scenario = world.scenario
    for device in sick:
        good = {
            case
            for (cell, case), each in scenario.planned.items()
            if each.does is Does.PASS
            and not each.is_known
            and cell.backend != scenario.lacking.get(device)
        }
        if len(good) < _GOOD_CASES_FOR_PROOF:
            continue
        for result in world.runs[-1].results:
            if (
                result.case.kind is Kind.TEST
                and result.case in good
                and device in failed_on(result)
            ):
                raise Violation("sick-cost", f"{result.case.name} is charged with {device}.")
