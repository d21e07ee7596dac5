"""A scheduler that a test drives message by message."""

from pathlib import Path

from farm.config import load_config
from farm.core.cells import COMMON, Case, Kind
from farm.core.events import CaseFinished, ProblemFound
from farm.core.results import Outcome, Verdict
from farm.core.selection import Selection
from farm.engine import messages as m
from farm.engine.request import Request
from farm.engine.scheduling.scheduler import Scheduler
from farm.engine.work import Contents, WorkloadInfo

MODELS = [Case.named(Kind.MODEL, name) for name in ("one", "two")]
TARGET = "{transport: local, platform: linux-x86_64, backends: [CpuRef], slots: 2}"
PASSED = Verdict(Outcome.PASSED, details={"latency": 9.0})


class Lab:
    """Each target has one device and one workload, and all three share a number."""

    def __init__(self, folder: Path, targets="a", more=""):
        listed = "".join(f"  {name}: {TARGET}\n" for name in targets)
        text = f"tflite: [2.9]\nbundle: {{path: b}}\n{more}\ntargets:\n{listed}"
        (folder / "farm.yaml").write_text(text)
        config = load_config(folder / "farm.yaml")
        cells = [cell for cell in config.cells if cell.backend != COMMON]
        self.contents = [Contents({cell: MODELS}) for cell in cells]
        infos = [WorkloadInfo(config.target(cell.target), [cell]) for cell in cells]
        request = Request(
            config=config, selection=Selection(), cells=tuple(cells), state_dir=folder
        )
        self.events = []
        self.scheduler = Scheduler(request, infos, self.events.append)
        self.hear()

    def hear(self, *messages):
        """Gives the assignments that follow."""
        for message in messages:
            self.scheduler.handle(message)
        return [each for each in self.scheduler.orders() if isinstance(each, m.Assignment)]

    def connect(self, device, boot="boot"):
        connected = m.Connected(device, m.Machine(boot, f"lease {device}"))
        return self.hear(connected, m.Installed(device, device, self.contents[device]))

    def judge(self, assignments, verdict=PASSED):
        judged = [m.CaseJudged(a.number, c, verdict) for a in assignments for c in a.batch.cases]
        return self.hear(*judged, *(m.BatchEnded(each.number) for each in assignments))

    def time(self, assignment, latency=1.0):
        assert assignment.alone
        assert assignment.batch.is_timing
        number = assignment.number
        timed = [
            m.ModelTimed(number, case, {"latency": latency}) for case in assignment.batch.cases
        ]
        return self.hear(*timed, m.BatchEnded(number))

    def first_timing(self):
        assert self.judge(self.connect(0)) == []
        [timing] = self.hear(m.InstallingEnded(0))
        return timing

    def details(self, target="a"):
        results = [each.result for each in self.events if isinstance(each, CaseFinished)]
        assert {result.outcome for result in results} == {Outcome.PASSED}
        assert not any(isinstance(event, ProblemFound) for event in self.events)
        return list({r.case: r.details for r in results if r.cell.target == target}.values())
