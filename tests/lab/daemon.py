"""One server process on one loopback port."""

import socket
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from tests.lab import keeper
from tests.lab.host import SYSTEM_PATH, Command, program, run

LOOPBACK = "127.0.0.1"
_START_SECONDS = 60


@contextmanager
def reserved_port() -> Iterator[int]:
    """A port that refuses connections until a server binds it, and that no other lab is given."""
    with socket.socket() as holder:
        # Linux lets a server share the address, as long as this socket does not listen.
        holder.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        holder.bind((LOOPBACK, 0))
        yield holder.getsockname()[1]


class Daemon:
    """Starts a server and waits until it listens. A server open to the network is killed."""

    def __init__(self, command: Command, log: Path, inside: Command = ()) -> None:
        """`inside` goes before a command, to run it in another network namespace."""
        self._ss = [*inside, program("ss", "iproute2")]
        self._log = log
        with log.open("ab") as output:
            self._keeper = subprocess.Popen(
                [sys.executable, "-I", "-S", keeper.__file__, *inside, *command],
                env={"PATH": SYSTEM_PATH},
                cwd="/",
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=output,
                start_new_session=True,
            )
        try:
            assert self._keeper.stdout
            self.pid = int(self._keeper.stdout.readline())
            self._wait_until_listening()
            self.require_loopback_only()
        except BaseException:
            self.kill()
            raise

    def listeners(self) -> list[str]:
        """Every TCP, UDP and vsock address that the server listens on."""
        table = run(*self._ss, "--no-header", "-lnp", "--query=tcp,udp,vsock")
        return [row.split()[4] for row in table.splitlines() if f"pid={self.pid}," in row]

    def require_loopback_only(self) -> None:
        for address in self.listeners():
            if address.rpartition(":")[0] not in (LOOPBACK, f"[::ffff:{LOOPBACK}]"):
                self.kill()
                raise RuntimeError(f"{self._log.stem} listened on {address}, and was killed")

    def processes(self) -> list[int]:
        """The server and all that it started, parents first."""
        return keeper.descendants(self._keeper.pid)

    def connections(self) -> list[int]:
        """The processes that the server forked for its clients, without the commands they run."""
        # A prefix, because newer OpenSSH hands each client to a program named sshd-session.
        server = _executable(self.pid)
        family = self.processes()
        return [pid for pid in family if pid != self.pid and _executable(pid).startswith(server)]

    def kill(self) -> None:
        """End the server and everything it started."""
        if self._keeper.returncode is None:
            self._keeper.communicate(timeout=_START_SECONDS)

    def _wait_until_listening(self) -> None:
        deadline = time.monotonic() + _START_SECONDS
        while not self.listeners():
            if time.monotonic() > deadline or not Path(f"/proc/{self.pid}").exists():
                raise RuntimeError(f"{self._log.stem} did not start:\n{self._log.read_text()}")
            time.sleep(0.02)


def _executable(pid: int) -> str:
    with suppress(OSError):
        return Path(f"/proc/{pid}/exe").readlink().name
    return "(ended)"
