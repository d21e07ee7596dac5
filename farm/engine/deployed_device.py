"""A leased device with one cell's bundle on it, for commands of the user's own."""

import posixpath
import signal
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager

from msgspec import Struct
from msgspec.structs import replace

from farm.bundles import Bundle, load_bundle
from farm.config import CaseSettings, DeviceSpec
from farm.core.cells import Case, Cell, Kind
from farm.core.errors import UsageError
from farm.core.events import Listener
from farm.core.output import Ending
from farm.engine.connecting import Connector
from farm.engine.first_free import FirstFree
from farm.engine.leasing import LeasedDevice, RunContext, telling
from farm.targets.launch import Site
from farm.targets.own_libc import WithoutLibc, set_libc_aside
from farm.targets.shell import Shell
from farm.targets.watching import watch


class DeployedDevice(Struct, frozen=True):
    cell: Cell
    device: LeasedDevice
    shell: Shell
    site: Site
    bundle: Bundle | None
    settings: CaseSettings
    without_libc: WithoutLibc | None = None
    """Set where the bundle has a C library, which the device's programs must not get."""

    def is_of_the_bundle(self, program: str) -> bool:
        return bool(self.bundle and self.bundle.holds(program.removeprefix(f"{self.site.root}/")))

    def script(self, command: Sequence[str], env: Mapping[str, str]) -> str:
        """A program of the bundle's gets the launcher. Named bare, it runs in its own folder."""
        if not command:
            raise UsageError("The command is empty.")
        if strange := [name for name in env if not (name.isascii() and name.isidentifier())]:
            raise UsageError(f"{strange[0]!r} is not a name that a shell can export.")
        name, folder = command[0].removeprefix(f"{self.site.root}/"), self.site.root
        variables = (*self.settings.env, *env.items())
        if not (self.bundle and self.is_of_the_bundle(name)):
            if self.without_libc:
                return self.without_libc.script([*command], folder, variables)
            return replace(self.site, launcher=()).script(command, folder, variables)
        program = self.site.path(self.bundle.find_test(name))
        folder = folder if "/" in command[0] else posixpath.dirname(program)
        return self.site.script([program, *command[1:]], folder, variables)

    def run(
        self,
        command: Sequence[str],
        consume: Callable[[bytes], object],
        timeout: float | None,
        env: Mapping[str, str],
    ) -> Ending:
        limit = self.settings.timeout if timeout is None else timeout
        ending = watch(self.shell.start(self.script(command, env)), consume, lambda: limit)
        assert ending is not None
        if ending.status == 128 + signal.SIGKILL:
            self.device.session.confirm()
        return ending


@contextmanager
def deployed_device(
    context: RunContext,
    cell: Cell,
    spec: DeviceSpec,
    listener: Listener = lambda event: None,
    siblings: Sequence[DeviceSpec] = (),
) -> Iterator[DeployedDevice]:
    """With `siblings`, it is whichever of them and `spec` is free first."""
    config = context.config
    target = config.target(cell.target)
    path = config.bundle_path(cell)
    bundle = load_bundle(path) if path else None
    settings = config.settings(cell, Case.named(Kind.TEST, ""))
    connector = (
        FirstFree(context, target, [spec, *siblings], listener)
        if siblings
        else Connector(context, target, spec, telling(listener, target, spec))
    )
    try:
        device = connector.connect(again=False)
        with Shell(device.session) as shell:
            site = Site(device.session.scratch, (), target.launcher)
            without_libc = None
            if bundle:
                site = device.deploy(shell, bundle, cell.column)
                without_libc = set_libc_aside(shell, device.session.scratch, site, bundle)
            yield DeployedDevice(cell, device, shell, site, bundle, settings, without_libc)
    finally:
        connector.hang_up()
