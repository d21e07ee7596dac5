"""`farm run` through a server."""

from collections.abc import Mapping, Sequence
from pathlib import Path

from farm.cli.places import commands_here, remote_store, server_at_hand
from farm.cli.running import check_reports, stopping_on_signal, watch_and_report
from farm.cli.signals import was_signalled
from farm.cli.terminal import tell, write_text
from farm.client.following import RemoteRun
from farm.client.submitting import prepare
from farm.config import Config
from farm.core.cells import Cell
from farm.core.events import Listener
from farm.core.runs import ExitStatus, Run
from farm.engine import Request
from farm.lab.api import ServerApi

_LEAST_PATIENCE = 120.0
"""A short --wait is meant for devices, and must not give up on a server that restarts."""


class ThroughServer:
    """Its methods give the exit status. With `detach` they only say where the run is."""

    def __init__(
        self,
        files: Mapping[str, Path],
        on_regression: str | None,
        *,
        wait: float,
        detach: bool,
    ) -> None:
        check_reports(files)
        self._server = server_at_hand()
        self._server.patience = max(wait, _LEAST_PATIENCE)
        self._server.call(ServerApi.whoami)  # A wrong address or token shows before a long build.
        self._files = files
        self._on_regression = on_regression
        self._detach = detach

    def run(self, request: Request, label: str | None) -> int:
        submission = prepare(request, label, self._server, tell)
        remote = RemoteRun(self._server)
        # A signal that comes while the server begins the run must still cancel it.
        with stopping_on_signal(remote.stop):
            remote.start(submission)
            return self._see_through(remote, request.config, request.cells)

    def follow(self, run: Run, config: Config) -> int:
        remote = RemoteRun(self._server)
        remote.join(run.id)
        return self._see_through(remote, config, [record.cell for record in run.cells])

    def _see_through(self, remote: RemoteRun, config: Config, cells: Sequence[Cell]) -> int:
        if self._detach and not was_signalled():
            write_text(f"{remote.id} {remote.address}\n", None)
            tell(f"`{commands_here().line('run', ('resume', remote.id))}` follows it.")
            return ExitStatus.OK
        tell(f"Run {remote.id} is at {remote.address}")
        store = remote_store(config)

        def carry_out(display: Listener) -> Run:
            with remote.offering_to_go_on():
                remote.follow(display)
                return store.load(remote.id)

        run = watch_and_report(
            carry_out, remote.stop, store, cells, self._files, self._on_regression
        )
        return run.exit_code
