"""What must hold each time that farm ends, and exactly where it need not."""

from itertools import pairwise

from farm.core.cells import COMMON, Kind
from farm.core.events import CaseFinished
from farm.core.results import DEVICE_SICK, Flag, Outcome
from farm.core.runs import ExitStatus
from farm.engine.scheduling.attempts import is_due_a_retry
from farm.engine.scheduling.suspects import TAKES_DEVICE_DOWN
from farm.engine.workloads.program import START_UP
from tests.simulator.machines import OUTSIDE
from tests.simulator.scenarios import TIMEOUT, Does

_RESTARTS = (Does.RESTART, Does.RESTART_AT_ONCE)
_HARMS_ITS_DEVICE = (*_RESTARTS, Does.KILL_THE_LINK)
_TOO_LONG = (Does.HANG, Does.TAKE_JUST_TOO_LONG)


class Violation(AssertionError):
    def __init__(self, rule, message):
        super().__init__(f"[{rule}] {message}")
        self.rule = rule


def check(world):
    run, scenario = world.runs[-1], world.scenario
    results = {(each.cell, each.case): each for each in run.results}
    planned = scenario.planned
    wanted = {place: planned.get(place) for place in _wanted(scenario, planned)}
    for result in results.values():
        if result.case.kind is Kind.PROCESS:
            _check_exit_result(world, result)
        elif result.outcome is not Outcome.NOT_RUN:
            _check_verdict(world, result, wanted)
    if len(world.runs) > 1:
        _check_finished_work_stands(world, results)
    if run.exit_code is ExitStatus.OK:
        _check_green(world, results, wanted)
    if run.finished and not run.stopped_with:
        _check_nothing_is_lost(run, results, wanted)
        if not world.farm.was_struck:
            _check_calm_run(world, results, wanted)


def _wanted(scenario, planned):
    """A pick in `common` follows its case to the backends that it has subcases for."""
    if scenario.picks is None:
        return planned
    picks = scenario.picks
    moved = [(cell, case) for cell, case in planned if (cell.common, case) in picks]
    return [*picks, *moved]


def failed_on(result):
    return {each.device for each in result.attempts if each.outcome.is_failure}


def _name(cell, case):
    return f"{case.name} in {cell}"


def _check_finished_work_stands(world, results):
    """A resumed run changes no result, unless it was due a retry or had no verdict."""
    sick = {each.device for each in world.runs[-1].problems if each.cause == DEVICE_SICK}
    may_be_withdrawn = {
        event.result.case
        for event in world.stored.events
        if sick and isinstance(event, CaseFinished) and sick & failed_on(event.result)
    }
    for earlier in world.runs[-2].results:
        if earlier.case in may_be_withdrawn:
            continue
        is_final = not is_due_a_retry(earlier, world.scenario.config)
        is_judged = earlier.outcome.is_verdict and earlier.case.kind is Kind.TEST
        if is_judged and is_final and results.get((earlier.cell, earlier.case)) != earlier:
            raise Violation("doubled", f"{_name(earlier.cell, earlier.case)} was judged again.")


def _check_verdict(world, result, wanted):
    cell, case = result.cell, result.case
    scripted = wanted.get((cell, case))
    if result.cause == TAKES_DEVICE_DOWN:
        _check_blame_for_restart(world, result, scripted)
        return
    if scripted is None:
        if any((cell, case) in each.ailed for each in world.processes):
            return  # It failed before it came to its backends.
        if not (result.outcome is Outcome.TIMEOUT and _met_short_freezes(world, result)):
            raise Violation("misplaced", f"{_name(cell, case)} was not planned.")
        return
    does = scripted.does_in(cell.backend)
    true = {each.ran.get((cell, case)) for each in world.processes}
    if does in _TOO_LONG:
        true = {Outcome.TIMEOUT}
    true |= {each.ailed.get((cell, case)) for each in world.processes}
    for outcome in (result.outcome, *(attempt.outcome for attempt in result.attempts)):
        if outcome in true or (outcome is Outcome.TIMEOUT and _met_short_freezes(world, result)):
            continue
        rule = "false-pass" if outcome is Outcome.PASSED else f"false-{outcome}"
        raise Violation(rule, f"{_name(cell, case)} never {outcome}.")
    if len(result.attempts) > world.scenario.config.retries + 1:
        raise Violation("doubled", f"{_name(cell, case)} has too many attempts.")
    culprit = result.details.get("after", "")
    if Flag.ORDER_DEPENDENT in result.flags and Does.SPOIL_ITS_PROCESS not in culprit:
        raise Violation("false-culprit", f"{culprit} does not break {_name(cell, case)}.")


def _met_short_freezes(world, result):
    """A limit: a freeze counts as the case's time if it is over before a ping's answer is late."""
    [seconds] = [each.seconds for each in world.scenario.cases if each.case == result.case]
    for process in world.processes:
        if process.column == result.cell.common and result.case in process.started:
            limit = TIMEOUT + START_UP if process.report_file else TIMEOUT
            unseen = limit / 10 + 0.25 + min(2 * process.job.round_trip, 2, limit / 4)
            freezes = process.machine.freezes[process.started[result.case]]
            short = [each for each in freezes if each < unseen]
            if short and seconds + sum(short) > 0.9 * TIMEOUT:
                return True
    return False


def _check_blame_for_restart(world, result, scripted):
    cell, case = result.cell, result.case
    if scripted and scripted.does_in(cell.backend) in _RESTARTS:
        return
    # The news that it entered a backend's subcase can go down with the machine.
    [does] = [each.does for each in world.scenario.cases if each.case == case]
    is_harmed = any(each.does in _HARMS_ITS_DEVICE for each in world.scenario.cases)
    if is_harmed and any(each.does is Does.RESTART for each in world.scenario.ailments.values()):
        return  # That may leave no device that is well to compare with.
    if not (cell.backend == COMMON and does in _RESTARTS) and not _looks_guilty(world, cell, case):
        raise Violation("false-restart", f"{_name(cell, case)} restarted no machine.")


def _looks_guilty(world, cell, case):
    """A limit: restarts from outside that meet the rule of `suspects` cannot be told from guilt.

    That takes three with the case sent out alone. Or it takes two on links over which the
    case had started, and one of those from outside with the case alone.
    """
    alone = in_case = in_case_alone = 0
    for device in world.devices.values():
        links = [link for link in device.links if link.was_used]
        for link, following in pairwise(links):
            causes = device.machine.restarts[link.boot : following.boot]
            if not (causes and link.assignments):
                continue
            last = link.assignments[-1]
            its_own = last.batch.cases == (case,) and last.batch.cell.common == cell.common
            was_alone = last.alone and its_own and OUTSIDE in causes
            had_started = any(
                each.link is link and case in each.started for each in world.processes
            )
            alone += was_alone
            in_case += had_started
            in_case_alone += was_alone and had_started
    return alone >= 3 or (in_case >= 2 and in_case_alone >= 1)


def _check_exit_result(world, result):
    exits = [each.exit for each in world.processes if each.column == result.cell.common]
    if result.outcome is not Outcome.NOT_RUN and result.outcome not in exits:
        raise Violation("false-exit", f"No exit in {result.cell} was {result.outcome}.")


def _check_green(world, results, wanted):
    for (cell, case), scripted in wanted.items():
        result = results.get((cell, case))
        if result is None and _is_elsewhere(results, wanted, cell, case):
            continue
        if result is None or result.outcome is Outcome.NOT_RUN:
            raise Violation("green-unrun", f"{_name(cell, case)} did not run.")
        if result.outcome.is_failure and not scripted.is_known:
            raise Violation("green-failure", f"{_name(cell, case)} failed.")
        if result.outcome.ends_its_process:
            continue
        processes = [each for each in world.processes if (cell, case) in each.ran]
        if not any(_exited_well(each) or _died_with_farm(world, each) for each in processes):
            raise Violation("green-exit", f"No good exit was seen after {_name(cell, case)}.")


def _exited_well(process):
    return process.exit is Outcome.PASSED and process.job.status in (0, 1)


def _died_with_farm(world, process):
    """A limit: finished cases do not run again for an exit that farm's own end cut off.

    That holds only if farm ended before it heard of the exit, or within a heartbeat of that.
    """
    farm, heard_at = process.link.farm, process.heard_out_at
    if farm is world.farm:
        return False
    return heard_at is None or farm.heartbeats - heard_at <= 1


def _is_elsewhere(results, wanted, cell, case):
    """A pick in `common` has moved to its backends, or the case was cut off on the way to them."""
    others = [each for place, each in results.items() if place[0].common == cell.common]
    others = [each for each in others if each.case == case]
    if wanted[cell, case] is None:
        return bool(others)
    return any(
        each.outcome is Outcome.NOT_RUN
        or (each.cell == cell.common and each.outcome.ends_its_process)
        for each in others
    )


def _check_nothing_is_lost(run, results, wanted):
    listed = {record.cell for record in run.cells if record.listed}
    for cell, case in wanted:
        result = results.get((cell, case))
        if result is None and cell in listed and not _is_elsewhere(results, wanted, cell, case):
            raise Violation("lost", f"{_name(cell, case)} has no result.")
        is_undone = cell not in listed or (result and result.outcome is Outcome.NOT_RUN)
        if is_undone and not any(problem.concerns(cell) for problem in run.problems):
            raise Violation("unexplained", f"No problem says why {_name(cell, case)} did not run.")


def _check_calm_run(world, results, wanted):
    """With no strike, all has a verdict. So has a lone restarter, if nothing blurs the proof."""
    harmful = [
        each.does
        for (cell, _), each in wanted.items()
        if each and each.does_in(cell.backend) in _HARMS_ITS_DEVICE
    ]
    is_provable = all(
        each.has_boot_id and len(each.devices) == 1 for each in world.scenario.machines
    )
    is_provable &= not world.scenario.config.backend_subcases  # Each probe restarts it.
    is_provable &= not world.scenario.ailments
    if harmful and not (is_provable and len(harmful) == 1 and harmful[0] in _RESTARTS):
        return
    for place, result in results.items():
        if result.outcome is Outcome.NOT_RUN and result.cause != "case-gone":
            raise Violation("needless", f"{_name(*place)} is not_run, and nothing struck.")
