"""What the `farm_device` fixture gives a test."""

import posixpath
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from os import PathLike, fspath
from pathlib import Path
from shlex import quote

from farm.core.errors import UsageError
from farm.engine.deployed_device import DeployedDevice


@dataclass(frozen=True, kw_only=True)
class Completed:
    returncode: int
    """128+N stands for signal N."""
    output: str
    """Both streams, merged."""


class Device:
    """A leased device with one cell's bundle on it. Paths there start from `bundle`."""

    def __init__(self, deployed: DeployedDevice) -> None:
        self._deployed = deployed
        self.name: str = deployed.device.name
        self.target: str = deployed.cell.target
        self.tflite: str = deployed.cell.tflite
        self.backend: str = deployed.cell.backend
        self.variant: Mapping[str, str] = dict(deployed.cell.variant)
        self.platform: str = deployed.device.target.platform.value
        self.bundle: str = deployed.site.root
        self.scratch: str = deployed.device.session.scratch

    def run(
        self,
        command: str | Sequence[str],
        *,
        env: Mapping[str, str] | None = None,
        timeout: float | None = None,
    ) -> Completed:
        """Text is a shell command. Raises TimeoutError after `timeout`, or else the config's."""
        output = bytearray()
        words = ["sh", "-c", command] if isinstance(command, str) else command
        ending = self._deployed.run(words, output.extend, timeout, env or {})
        text = output.decode(errors="replace")
        if ending.timeout is not None:
            raise TimeoutError(f"{command!r} {ending} on {self.name}. It printed: {text[-2000:]}")
        return Completed(returncode=ending.status, output=text)

    def push(self, file: str | PathLike[str]) -> str:
        """Copy a file into `scratch`, and give its path there."""
        source = Path(fspath(file))
        there = posixpath.join(self.scratch, source.name)
        path = quote(there)
        script = f"cat >{path} && chmod {source.stat().st_mode & 0o777:o} {path}"
        if (done := self._deployed.shell.feed(script, [source.read_bytes()])).status:
            raise UsageError(f"Cannot write {there} on {self.name}: {done.text}")
        return there

    def pull(self, path: str) -> bytes:
        """The content of a file there."""
        done = self._deployed.shell.run(f"cat {quote(self._deployed.site.path(path))}")
        if done.status:
            raise UsageError(f"Cannot read {path} on {self.name}: {done.text[-300:]}")
        return done.output

    def __repr__(self) -> str:
        return f"<farm.Device {self.name}: {self._deployed.cell}>"
