"""Measure the CPU time that a server spends on each result that a worker sends.

The server is a process of its own, with one follower. Temporal is left out: no result passes it.
"""

import os
import sys
import tempfile
import threading
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1]))

from farm.core.cells import Case, Kind
from farm.core.events import CaseFinished, CasesPlanned, DeviceBusy
from farm.core.results import Attempt, Outcome, Result
from farm.lab.packing import pack
from tests.hub.served import Lab
from tests.orders.hosts import far_target, request_of
from tests.project import Project

RESULTS_BY_GROUP_SIZE = {1: 500, 20: 5000, 200: 20_000}


def cpu_seconds(pid: int) -> float:
    fields = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()
    return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")


def report(lab: Lab, run: str, results: int, group_size: int) -> None:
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


def main(folder: Path) -> None:
    (folder / "bundle").mkdir()
    (folder / "bundle/tests").touch()
    project, lab = Project(folder), Lab(folder / "state")
    bundle = {"path": "bundle", "tests": ["tests"]}
    project.configure({"board": far_target(worker="a")}, bundle=bundle)
    packed = pack(request_of(project))
    with lab.in_process() as server:
        for group_size, results in RESULTS_BY_GROUP_SIZE.items():
            run = lab.submit(packed).run
            follower = threading.Thread(target=lab.ended, args=(run,))
            before = cpu_seconds(server.pid)
            follower.start()
            report(lab, run, results, group_size)
            follower.join()
            each = (cpu_seconds(server.pid) - before) / results
            print(f"{group_size:4} to a group: {each * 1000:.2f} ms each, {1 / each:,.0f} a second")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as name:
        main(Path(name))
