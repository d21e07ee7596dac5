"""A leased device with one cell's bundle on it, for commands of the user's own."""

import posixpath
import signal
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager

from msgspec import Struct
from msgspec.structs import replace

from farm.bundles import Bundle, load_bundle
from farm.config import CaseSettings, DeviceSpec, Target
from farm.core.availability import OUT_ON_PURPOSE
from farm.core.cells import Case, Cell, Kind
from farm.core.errors import DeviceFault, UsageError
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
    *,
    first_free: bool = False,
) -> Iterator[DeployedDevice]:
    """One of `siblings` stands in where `spec` is reserved or disabled.

    With `first_free`, it is whichever of them all is free first.
    """
    config = context.config
    target = config.target(cell.target)
    path = config.bundle_path(cell)
    bundle = load_bundle(path) if path else None
    settings = config.settings(cell, Case.named(Kind.TEST, ""))
    with ExitStack() as cleanup:
        if siblings and first_free:
            connector = FirstFree(context, target, [spec, *siblings], listener)
            cleanup.callback(connector.hang_up)
            device = connector.connect(again=False)
        else:
            device = _first_in_service(context, target, [spec, *siblings], listener, cleanup)
        with Shell(device.session) as shell:
            site = Site(device.session.scratch, (), target.launcher)
            without_libc = None
            if bundle:
                site = device.deploy(shell, bundle, cell.column)
                without_libc = set_libc_aside(shell, device.session.scratch, site, bundle)
            yield DeployedDevice(cell, device, shell, site, bundle, settings, without_libc)


def _first_in_service(
    context: RunContext,
    target: Target,
    specs: Sequence[DeviceSpec],
    listener: Listener,
    cleanup: ExitStack,
) -> LeasedDevice:
    out: list[DeviceFault] = []
    for spec in specs:
        tell = telling(listener, target, spec)
        connector = Connector(context, target, spec, tell)
        cleanup.callback(connector.hang_up)
        try:
            return connector.connect(again=False)
        except DeviceFault as fault:
            if fault.cause not in OUT_ON_PURPOSE:
                raise
            out.append(fault)
            if len(out) < len(specs):
                tell(f"passed over ({fault.cause})", True)
    raise DeviceFault(out[-1].cause, "\n".join(map(str, out)))
