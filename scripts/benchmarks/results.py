"""The CPU time that a server spends on each result that a worker sends.

The server is a process of its own, with one follower. Temporal is left out: no result passes it.
"""

import threading
from pathlib import Path

from farm.core.cells import Case, Kind
from farm.core.events import CaseFinished, CasesPlanned, DeviceBusy
from farm.core.results import Attempt, Outcome, Result
from farm.lab.packing import pack
from scripts.benchmarks.timing import cpu_seconds
from tests.hub.served import Lab
from tests.orders.hosts import far_target, request_of
from tests.project import Project

_RESULTS_BY_GROUP_SIZE = {1: 500, 20: 5000, 200: 20_000}


def result_cost(folder: Path, repeats: int) -> str:
    (folder / "bundle").mkdir()
    (folder / "bundle/tests").touch()
    project, lab = Project(folder), Lab(folder / "state")
    bundle = {"path": "bundle", "tests": ["tests"]}
    project.configure({"board": far_target(worker="a")}, bundle=bundle)
    packed = pack(request_of(project))
    lines = []
    with lab.in_process() as server:
        for group_size, results in _RESULTS_BY_GROUP_SIZE.items():
            run = lab.submit(packed).run
            follower = threading.Thread(target=lab.ended, args=(run,))
            before = cpu_seconds(server.pid)
            follower.start()
            _report(lab, run, results, group_size)
            follower.join()
            each = (cpu_seconds(server.pid) - before) / results
            lines.append(
                f"results in groups of {group_size}: {each * 1000:.2f} ms of the server's CPU "
                f"each, or {1 / each:,.0f} a second"
            )
    return "\n".join(lines)


def _report(lab: Lab, run: str, results: int, group_size: int) -> None:
    number, share = lab.attempt(run, "a")
    cell, tries = share.cells[0], (Attempt("board", Outcome.PASSED, 0.1),)
    cases = [Case.named(Kind.TEST, f"case {n}", binary="tests") for n in range(results)]
    sent = lab.send(run, "a", number, 0, [CasesPlanned(cell, tuple(cases))]).stored
    for start in range(0, results, group_size):
        events = []
        for case in cases[start : start + group_size]:
            result = Result(cell, case, Outcome.PASSED, 0.1, "x" * 200, attempts=tries)
            events += [DeviceBusy("board", "board", case.name), CaseFinished(result)]
        sent = lab.send(run, "a", number, sent, events).stored
    lab.send(run, "a", number, sent, [], last=True)
