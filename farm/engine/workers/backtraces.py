"""Running a crash or a hang once more, for its stack."""

from contextlib import closing
from pathlib import Path
from secrets import token_hex
from shlex import quote
from tempfile import TemporaryDirectory
from typing import Any

from msgspec.structs import replace

from farm.core.errors import DeviceLost, Fault, UsageError
from farm.core.output import Ending
from farm.core.results import Result
from farm.core.stacks import Frame, no_stack_details, stack_details
from farm.engine.leasing import LeasedDevice
from farm.engine.work import Batch
from farm.engine.workloads.roles import Repeater, Repetition
from farm.targets.cores.core_file import CoreFile
from farm.targets.cores.dumping import core_trap, run_to_dump
from farm.targets.cores.errors import NoStack
from farm.targets.cores.fetching import DeviceFiles, fetch
from farm.targets.cores.reading import read_stack, require_gdb
from farm.targets.crash_dumps import await_dump, frames_of, has_logcat, read_dumps
from farm.targets.shell import Shell


class _NotAgain(NoStack):
    """Another way of running it may still show it."""


def take_stack(
    device: LeasedDevice, shell: Shell, runner: Repeater, batch: Batch
) -> dict[str, Any]:
    """What to add to the crash's details. Raises a Fault only where the device is lost."""
    assert batch.crash
    device.tell(f"{batch.cell.column}  {batch.crash.case.name}: taking its stack")
    reasons = []
    try:
        is_android = has_logcat(shell)
        if not is_android:
            require_gdb()
        take = _from_logcat if is_android else _from_core
        with closing(runner.repetitions(shell, batch)) as repetitions:
            for repetition in repetitions:
                try:
                    frames = take(device, shell, repetition, batch.crash)
                    return stack_details(frames, repetition.delegate)
                except _NotAgain as reason:
                    reasons.append(str(reason))
    except DeviceLost:
        raise
    except (NoStack, Fault, UsageError, OSError) as error:
        device.session.confirm()
        return no_stack_details(str(error).partition("\n")[0])
    device.session.confirm()
    return no_stack_details(reasons[0])


def _from_core(device: LeasedDevice, shell: Shell, again: Repetition, crash: Result) -> list[Frame]:
    tmp, has_launcher = f"{device.session.workdir}/tmp", bool(again.site.launcher)
    with TemporaryDirectory(prefix="farm-core-") as folder:
        with core_trap(shell, tmp, again.folder, has_launcher=has_launcher) as trap:
            script = again.script(replace(again.site, core_limit=trap.limit))
            ending = trap.run(script, again.consume, again.limit, again.step)
            _require_the_same(crash, ending, again.is_at_the_place())
            fetch(shell, trap.core(), Path(folder, "core"))
        if not (core := CoreFile.read(Path(folder, "core"))).is_whole:
            raise NoStack(f"there was no room for the core, which had over {trap.limit >> 10:,} kB")
        files = DeviceFiles(shell, again.site, again.bundle, device.fetched)
        return read_stack(core, again.program, again.folder, files.copy_of)


def _from_logcat(
    device: LeasedDevice, shell: Shell, again: Repetition, crash: Result
) -> list[Frame]:
    earlier, pid_file = read_dumps(shell), f"{device.session.workdir}/tmp/pid-{token_hex(8)}"
    script = again.script(again.site)
    # debuggerd writes no dump for SIGQUIT.
    ending = run_to_dump(shell, script, pid_file, again.consume, again.limit, again.step, ["ABRT"])
    pid = shell.run(f"cat {quote(pid_file)}; rm -f {quote(pid_file)}").text
    _require_the_same(crash, ending, again.is_at_the_place())
    dump = await_dump(shell, int(pid), earlier) if pid.isdigit() else None
    if dump is None:
        raise NoStack("logcat has no crash dump of its process")
    return frames_of(dump, DeviceFiles(shell, again.site, again.bundle, device.fetched).in_bundle)


def _require_the_same(crash: Result, ending: Ending, is_at_the_place: bool) -> None:
    signal, hung = crash.details.get("signal"), ending.timeout is not None
    verb = "crash" if signal else "hang"
    if not (hung or ending.signal):
        raise _NotAgain(f"it did not {verb} again")
    if signal != (None if hung else ending.signal):
        second = "hung" if hung else ending
        raise _NotAgain(f"it did not {verb} in the same way again: the second time it {second}")
    if not is_at_the_place:
        raise _NotAgain(f"it did not {verb} at the same point again")
    if ending.signal == "SIGKILL":
        raise NoStack("it heeded neither SIGQUIT nor SIGABRT, so it left no core")
