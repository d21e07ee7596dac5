"""The folder on a device that holds some trials' files while they run."""

import hashlib
import secrets
from collections.abc import Iterator, Mapping, Sequence
from shlex import quote

import numpy as np

from farm.core.errors import DeviceFault
from farm.models.execution import Array, Later, Trial
from farm.targets.shell import SLOW_DISK, Shell
from farm.targets.tar_stream import header_for, tar_stream

_TIMED_RUNS = 6
_LARGEST_SETTING = 2**31 - 1


class TrialFolder:
    """Trials go by their position. It is the runner's current folder, so strays go with it."""

    def __init__(
        self, shell: Shell, scratch: str, trials: Sequence[Trial], on_device: Mapping[str, str]
    ) -> None:
        self.scratch, self.name = scratch, f"trials-{secrets.token_hex(8)}"
        self.path = f"{scratch}/{self.name}"
        self.shell = shell
        self._trials = trials
        self._deployed = [on_device.get(hashlib.sha256(each.model).hexdigest()) for each in trials]
        self.exists = False

    def arguments(self, position: int) -> list[str]:
        model = self._deployed[position] or f"{position}.tflite"
        return [model, f"{position}.in", f"{position}.out", _runs(self._trials[position])]

    def output_path(self, position: int) -> str:
        return f"{self.path}/{position}.out"

    def outputs(self, sizes: Mapping[int, int]) -> dict[int, memoryview]:
        """The bytes that these trials wrote, given how many that should be."""
        names = " ".join(f"{position}.out" for position, size in sizes.items() if size)
        data, expected = b"", sum(sizes.values())
        if names:
            done = self.shell.run(f"cd {quote(self.path)} && cat {names}", SLOW_DISK)
            data = done.output
            if done.status or len(data) != expected:
                raise self.unusable(f"their outputs should have {expected:,} bytes, and do not")
        outputs, rest = {}, memoryview(data)
        for position, size in sizes.items():
            outputs[position], rest = rest[:size], rest[size:]
        return outputs

    def unusable(self, reason: str) -> DeviceFault:
        return DeviceFault(
            "workdir-unusable",
            f"cannot keep the files of models in {self.path} on {self.shell.device.name}: "
            f"{reason[:300]}. Free some space there, or set the target's `workdir` to another "
            "folder.",
        )

    def files(self) -> Iterator[tuple[str, bytes]]:
        for position, trial in enumerate(self._trials):
            if not self._deployed[position]:
                yield f"{position}.tflite", trial.model
            yield f"{position}.in", _raw(trial.inputs)
            if later := _later_to_send(trial):
                yield f"{position}.in.later", b"".join(map(_raw, later))


def send_folders(folders: Sequence[TrialFolder]) -> None:
    """They share a shell and a scratch folder."""
    for folder in folders:
        folder.exists = True
    scratch, names = quote(folders[0].scratch), " ".join(folder.name for folder in folders)
    members = (
        (header_for(f"{folder.name}/{name}", len(data)), [data])
        for folder in folders
        for name, data in folder.files()
    )
    script = f"mkdir -p {scratch} && cd {scratch} && mkdir {names} && tar -xof -"
    done = folders[0].shell.feed_quickly(script, tar_stream(members), SLOW_DISK)
    if done.status:
        raise folders[0].unusable(done.text.partition("\n")[0] or f"exit status {done.status}")


def remove_folders(folders: Sequence[TrialFolder]) -> None:
    paths = " ".join(quote(folder.path) for folder in folders if folder.exists)
    for folder in folders:
        folder.exists = False
    if paths:
        folders[0].shell.run(f"rm -rf {paths}", SLOW_DISK)


def _runs(trial: Trial) -> str:
    """The argument RUNS, with its settings."""
    if trial.budget is not None:
        return f"{trial.invocations},budget={min(round(trial.budget * 1000), _LARGEST_SETTING)}"
    runs = _TIMED_RUNS if trial.timed else 1
    if not trial.later:
        return str(runs)
    length = len(trial.sequence)
    least, later = trial.least or length, len(_later_to_send(trial))
    return f"{runs},sequence={length},least={least},later={later}"


def _later_to_send(trial: Trial) -> Later:
    """A runner repeats the last inputs that it has, so repeats at the end need not travel."""
    sequence = trial.sequence
    while len(sequence) > 1 and all(a is b for a, b in zip(*sequence[-2:], strict=True)):
        sequence.pop()
    return sequence[1:]


def _raw(arrays: Sequence[Array]) -> bytes:
    return b"".join(np.asarray(each, each.dtype.newbyteorder("<")).tobytes() for each in arrays)
