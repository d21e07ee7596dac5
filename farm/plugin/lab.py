"""pytest's hooks for one lab.

The first process that collects the config lists the cases. Once pytest has chosen among them, its
main process runs those through the engine, and each item waits for its own result, in any worker.
"""

import os
import shutil
import tempfile
from collections.abc import Generator, Iterator
from contextlib import ExitStack
from functools import partial
from pathlib import Path
from typing import Any

import pytest
from msgspec.structs import replace

from farm.api import Device
from farm.config import find_config, find_state, load_config
from farm.core.cells import COMMON, Cell, Kind
from farm.core.errors import FarmError
from farm.core.results import Outcome
from farm.core.runs import ExitStatus
from farm.core.selection import Selection
from farm.engine import Request, make_request
from farm.engine.deployed_device import deployed_device
from farm.engine.leasing import RunContext
from farm.engine.planning import select_cells
from farm.plugin.background import ENDED, BackgroundRun, Key, narrowed
from farm.plugin.exchange import Exchange
from farm.plugin.items import CaseItem, LabFile, failure_text, names_of
from farm.reports.content.overview import closing_of
from farm.reports.text import one_line
from farm.reports.wording import problem_heading
from farm.runs.survey import Survey, survey
from farm.targets.leases import Holder


class LabPlugin:
    def __init__(self, config: pytest.Config) -> None:
        here, option = config.invocation_params.dir, config.option
        state = here / Path(option.farm_state).expanduser() if option.farm_state else None
        self._selection = Selection(_globs(option.farm_target), _globs(option.farm_tflite))
        try:
            self._lab = load_config(find_config(here / Path(option.farm).expanduser()))
            self._cells = select_cells(self._lab, self._selection)
            self._state_dir = find_state(state, lambda: self._lab.path).absolute()
        except FarmError as error:
            raise pytest.UsageError(str(error)) from None
        self._worker: dict[str, Any] = getattr(config, "workerinput", {})
        folder = self._worker.get("farm") or tempfile.mkdtemp(prefix="farm-pytest-")
        self._exchange = Exchange(Path(folder))
        self._background: BackgroundRun | None = None
        self._started = False
        self._failures_left = option.maxfail or 0
        if not self._worker:
            config.add_cleanup(partial(shutil.rmtree, folder, ignore_errors=True))
        self._collected = False
        self._runs_nothing = option.setuponly or option.setupplan

    @pytest.hookimpl(optionalhook=True)
    def pytest_configure_node(self, node: Any) -> None:
        node.workerinput["farm"] = str(self._exchange.folder)

    def pytest_collect_file(self, file_path: Path, parent: pytest.Collector) -> LabFile | None:
        if file_path != self._lab.path:
            return None
        return self._collector(parent)

    def pytest_collectstart(self, collector: pytest.Collector) -> None:
        self._collected |= isinstance(collector, LabFile)

    @pytest.hookimpl(tryfirst=True)
    def pytest_collection_modifyitems(
        self, session: pytest.Session, items: list[pytest.Item]
    ) -> None:
        """pytest's search misses a config outside its paths, or in a folder like .ci or build."""
        if not self._collected and session.config.args_source is not pytest.Config.ArgsSource.ARGS:
            items[:0] = session.genitems(self._collector(session))

    def pytest_generate_tests(self, metafunc: pytest.Metafunc) -> None:
        if "farm_device" in metafunc.fixturenames:
            lab = self._lab
            cells = [
                c for c in self._cells if c.backend != COMMON or not lab.target(c.target).backends
            ]
            ids = ["-".join(cell.names.values()) for cell in cells]
            metafunc.parametrize("farm_device", cells, ids=ids, indirect=True)

    @pytest.hookimpl(tryfirst=True)
    def pytest_collection_finish(self, session: pytest.Session) -> None:
        keys = {item.key for item in session.items if isinstance(item, CaseItem)}
        self._exchange.put("selected", keys)

    @pytest.hookimpl(optionalhook=True)
    def pytest_xdist_node_collection_finished(self) -> None:
        self._start()

    @pytest.hookimpl(tryfirst=True)
    def pytest_runtest_protocol(self) -> None:
        if not self._worker:
            self._start()

    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        """Under xdist, -x lets other workers finish their items, which may be far from due."""
        self._failures_left -= report.failed
        if self._background and report.failed and not self._failures_left:
            self._background.finish(ExitStatus.INCOMPLETE)

    @pytest.hookimpl(wrapper=True)
    def pytest_runtestloop(self, session: pytest.Session) -> Generator[None, object, object]:
        stopped_with: ExitStatus | None = ExitStatus.INCOMPLETE
        try:
            outcome = yield
            stopped_with = None
        except KeyboardInterrupt as interrupt:
            # pytest and xdist also stop for -x with one of these.
            stopped_with = (
                ExitStatus.SIGINT if type(interrupt) is KeyboardInterrupt else stopped_with
            )
            raise
        finally:
            if self._background:
                self._background.finish(stopped_with)
        self._report_the_rest(session)
        return outcome

    def pytest_terminal_summary(self, terminalreporter: pytest.TerminalReporter) -> None:
        run = self._background.run if self._background else None
        # -k may have dropped the `listing` items of a dead device, whose cases it could not see.
        listing = self._survey().problems if self._exchange.has("survey") else []
        problems = [*listing, *(run.problems if run else ())]
        lines = [one_line(f"{problem_heading(each)}: {each.message}") for each in problems]
        if run:
            lines.append(closing_of(run).text)
        if lines:
            terminalreporter.section("farm")
            terminalreporter.line("\n".join(dict.fromkeys(lines)))

    def device(self, cell: Cell) -> Iterator[Device]:
        if reason := self._lab.skip_reason(cell, Kind.TEST):
            pytest.skip(reason)
        self._exchange.wait_for(ENDED)  # Until then the run has the leases.
        devices = self._lab.target(cell.target).devices
        number = int(self._worker.get("workerid", "gw0").removeprefix("gw"))
        context = RunContext(self._lab, self._state_dir, Holder.here("pytest"))
        with ExitStack() as stack:
            try:
                deployed = stack.enter_context(
                    deployed_device(context, cell, devices[number % len(devices)])
                )
            except FarmError as error:
                raise pytest.fail.Exception(one_line(str(error)), pytrace=False) from None
            yield Device(deployed)

    def _collector(self, parent: pytest.Collector) -> LabFile:
        path = self._lab.path
        # pytest's own id is empty for a file outside the rootdir.
        nodeid = os.path.relpath(path, parent.config.rootpath)
        return LabFile.from_parent(
            parent, path=path, nodeid=nodeid, exchange=self._exchange, survey=self._survey
        )

    def _survey(self) -> Survey:
        return self._exchange.once("survey", lambda: survey(self._request()))

    def _request(self) -> Request:
        return replace(make_request(self._lab, self._selection), state_dir=self._state_dir)

    def _start(self) -> None:
        if self._started:
            return
        self._started = True
        keys: set[Key] = self._exchange.get("selected") if self._exchange.has("selected") else set()
        if not keys or self._runs_nothing:
            self._exchange.put(ENDED, None)
            return
        request, found = self._request(), self._survey()
        if len(keys) < sum(map(len, found.cases.values())) + len(found.unlisted):
            request = narrowed(request, keys)
        self._background = BackgroundRun(request, self._exchange, found.provisional)

    def _report_the_rest(self, session: pytest.Session) -> None:
        """Failures that no item has shown: a crash at exit, or a verdict that was taken back."""
        if not (self._background and self._background.run):
            return
        file = os.path.relpath(self._lab.path, session.config.rootpath)
        selected, provisional = self._exchange.get("selected"), self._survey().provisional
        for result in self._background.run.results:
            key = (result.cell, result.case)
            shown = self._background.posted[key] if key in selected else None
            item = (result.cell.common, result.case)
            stood_for = item != key and item in selected and item in provisional
            if stood_for and self._background.posted[item].is_unexpected_failure:
                continue
            if shown and shown.is_unexpected_failure:
                continue
            changed = shown is not None and shown.outcome is not result.outcome
            if result.is_unexpected_failure or (changed and result.outcome is Outcome.NOT_RUN):
                nodeid = "::".join([file, *names_of(*key)])
                place = (file, 0, one_line(f"{result.cell}: {result.case}"))
                for when in ("call", "teardown"):
                    text = failure_text(result) if when == "call" else None
                    report = pytest.TestReport(
                        nodeid, place, {}, "failed" if text else "passed", text, when
                    )
                    session.config.hook.pytest_runtest_logreport(report=report)


def _globs(values: list[str]) -> tuple[str, ...]:
    return tuple(glob.strip() for value in values for glob in value.split(","))
