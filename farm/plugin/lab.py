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
from farm.core.runs import ExitStatus
from farm.core.selection import Selection, axis_globs, split_globs
from farm.engine import Request, make_request
from farm.engine.deployed_device import deployed_device
from farm.engine.leasing import RunContext
from farm.engine.planning import require_transports, select_cells
from farm.plugin.answers import Chosen, harmless
from farm.plugin.background import ENDED, BackgroundRun
from farm.plugin.closing import late_failures, report_failure, summary
from farm.plugin.exchange import Exchange
from farm.plugin.items import CaseItem, LabFile
from farm.plugin.naming import place_names
from farm.plugin.selecting import LAST_FAILED, Selector, lost_failures
from farm.reports.commands import commands_for
from farm.reports.text import one_line
from farm.runs.survey import Survey, survey
from farm.targets.leases import Holder


class LabPlugin:
    def __init__(self, config: pytest.Config) -> None:
        here, option = config.invocation_params.dir, config.option
        state = here / Path(option.farm_state).expanduser() if option.farm_state else None
        try:
            axes = axis_globs(option.farm_axis)
        except ValueError as error:
            raise pytest.UsageError(f"--farm-axis: {error}") from None
        self._selection = Selection(
            _globs(option.farm_target), _globs(option.farm_tflite), axes=axes
        )
        try:
            self._lab = load_config(find_config(here / Path(option.farm).expanduser()))
            self._cells = select_cells(self._lab, self._selection)
            self._state_dir = find_state(state, lambda: self._lab.path).absolute()
        except FarmError as error:
            raise pytest.UsageError(str(error)) from None
        self._commands = commands_for(self._lab.path, self._state_dir)
        self._worker: dict[str, Any] = getattr(config, "workerinput", {})
        folder = self._worker.get("farm") or tempfile.mkdtemp(prefix="farm-pytest-")
        self._exchange = Exchange(Path(folder))
        self._background: BackgroundRun | None = None
        self._started = False
        # pytest's own id is empty for a file outside the rootdir.
        self._file = os.path.relpath(self._lab.path, config.rootpath)
        self._has_failed = False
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

    @pytest.hookimpl(wrapper=True, tryfirst=True)
    def pytest_collection_modifyitems(
        self, session: pytest.Session, config: pytest.Config, items: list[pytest.Item]
    ) -> Generator[None]:
        # pytest's search misses a config outside its paths, or in a folder like .ci or build.
        if not self._collected and config.args_source is not pytest.Config.ArgsSource.ARGS:
            items[:0] = session.genitems(self._collector(session))
        collected = list(items)
        yield
        if any(isinstance(item, CaseItem) for item in collected):
            Selector(config, self._file, self._survey(), self._lab.cells).mend(collected, items)

    def pytest_generate_tests(self, metafunc: pytest.Metafunc) -> None:
        if "farm_device" in metafunc.fixturenames:
            lab = self._lab
            cells = [
                c for c in self._cells if c.backend != COMMON or not lab.target(c.target).backends
            ]
            ids = ["-".join(place_names(cell)) for cell in cells]
            metafunc.parametrize("farm_device", cells, ids=ids, indirect=True)

    @pytest.hookimpl(tryfirst=True)
    def pytest_collection_finish(self, session: pytest.Session) -> None:
        chosen = {item.key: item.cells for item in session.items if isinstance(item, CaseItem)}
        self._exchange.put("chosen", chosen)

    @pytest.hookimpl(optionalhook=True)
    def pytest_xdist_node_collection_finished(self) -> None:
        self._start()

    @pytest.hookimpl(tryfirst=True)
    def pytest_runtest_protocol(self) -> None:
        if not self._worker:
            self._start()

    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        """Under xdist, -x lets other workers finish their items, which may be far from due."""
        self._has_failed |= report.failed and report.nodeid.startswith(f"{self._file}::")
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
            if type(interrupt) is KeyboardInterrupt:
                stopped_with = ExitStatus.SIGINT
            raise
        finally:
            if self._background:
                self._background.finish(stopped_with)
        if self._background:
            for names, text in late_failures(self._background, self._survey(), self._has_failed):
                session.testscollected += 1
                report_failure(session.config, self._file, names, self._commands.completed(text))
        return outcome

    @pytest.hookimpl(trylast=True)
    def pytest_sessionfinish(self, session: pytest.Session) -> None:
        """pytest forgets a failure when its item passes, and some failures have no item."""
        config, run = session.config, self._background.run if self._background else None
        if not run or run.exit_code is not ExitStatus.OK or config.option.keyword:
            return
        ran = {record.cell for record in run.cells}
        lost = lost_failures(config, self._file, self._survey())
        if lost and (config.option.lf or not run.selection.picked):
            failed = config.cache.get(LAST_FAILED, {})
            config.cache.set(LAST_FAILED, {key: True for key in failed if lost.get(key) not in ran})

    def pytest_terminal_summary(self, terminalreporter: pytest.TerminalReporter) -> None:
        found = self._survey() if self._exchange.has("survey") else None
        if lines := summary(found, self._background.run if self._background else None):
            terminalreporter.section("farm")
            terminalreporter.line(self._commands.completed("\n".join(lines)))

    def device(self, cell: Cell) -> Iterator[Device]:
        if reason := self._lab.skip_reason(cell, Kind.TEST):
            pytest.skip(reason)
        self._exchange.wait_for(ENDED)  # Until then the run has the leases.
        require_transports(self._lab, [cell])
        devices = self._lab.target(cell.target).devices
        number = int(self._worker.get("workerid", "gw0").removeprefix("gw"))
        context = RunContext(self._lab, self._state_dir, Holder.here("pytest"))
        first = number % len(devices)
        spec, *siblings = (*devices[first:], *devices[:first])
        with ExitStack() as stack:
            try:
                deployed = stack.enter_context(
                    deployed_device(context, cell, spec, siblings=siblings)
                )
            except FarmError as error:
                why = harmless(one_line(self._commands.completed(str(error))))
                raise pytest.fail.Exception(why, pytrace=False) from None
            yield Device(deployed)

    def _collector(self, parent: pytest.Collector) -> LabFile:
        path = self._lab.path
        return LabFile.from_parent(
            parent,
            path=path,
            nodeid=self._file,
            exchange=self._exchange,
            survey=self._survey,
            commands=self._commands,
        )

    def _survey(self) -> Survey:
        return self._exchange.once("survey", lambda: survey(self._request()))

    def _request(self) -> Request:
        return replace(make_request(self._lab, self._selection), state_dir=self._state_dir)

    def _start(self) -> None:
        if self._started:
            return
        self._started = True
        chosen: Chosen = self._exchange.get("chosen") if self._exchange.has("chosen") else {}
        if not chosen or self._runs_nothing:
            self._exchange.put(ENDED, None)
            return
        self._background = BackgroundRun(self._request(), self._survey(), chosen, self._exchange)


def _globs(values: list[str]) -> tuple[str, ...]:
    return tuple(glob.strip() for value in values for glob in split_globs(value))
