"""A login by the host's own `ssh`: one master process, and one more `ssh` for each shell."""

import os
import re
import shutil
import signal
import socket
import subprocess
import tempfile
import threading
import time
from contextlib import suppress
from functools import partial
from pathlib import Path

from farm.targets.sockets import OpenChannels, SocketChannel
from farm.targets.ssh import faults
from farm.targets.ssh.command import environment, master_command, session_command
from farm.targets.ssh.link import NoShell, await_shell
from farm.targets.ssh.route import Hop

# A socket's path holds about 100 bytes, of which the names here and ssh's own suffix take 45.
_LONGEST_TEMP_PATH = 55

# Becomes the master. Its input ends when farm does, even by SIGKILL, and a frozen server would
# keep ssh waiting for ever. The group includes its proxies, and the sessions end with the master.
_TIED_TO_FARM = """
folder=$1; shift
exec 3<&0 </dev/null
{ read -r _ <&3; kill -KILL $$; rm -rf "$folder"; kill -KILL 0; } 2>/dev/null &
exec "$@" 3<&- 2>"$folder/log"
"""


class OpenSshConnection:
    def __init__(self, device_name: str, hop: Hop, timeout: float) -> None:
        self._device_name = device_name
        self._channels = OpenChannels()
        self._closing = threading.Lock()
        self._has_worked = False
        too_long = len(tempfile.gettempdirb()) > _LONGEST_TEMP_PATH
        self._folder = Path(tempfile.mkdtemp(prefix="farm-ssh-", dir="/tmp" if too_long else None))
        self._socket = self._folder / "master"
        command = master_command(hop, self._socket, timeout)
        # In a session of its own it has no terminal to prompt on, and Ctrl-C reaches farm first.
        self._master = subprocess.Popen(
            ["/bin/sh", "-c", _TIED_TO_FARM, "sh", self._folder, *command],
            stdin=subprocess.PIPE,
            stdout=subprocess.DEVNULL,
            env=environment(),
            start_new_session=True,
        )
        try:
            self._await_login(hop, sum(max(timeout, each.connect_timeout) for each in hop.hops))
        except BaseException:
            self.close()
            raise

    @property
    def closed(self) -> bool:
        return self._master.poll() is not None

    def open(self, timeout: float) -> SocketChannel:
        try:
            return self._start_shell(timeout)
        except NoShell as failure:
            if failure.timed_out:
                raise
            if not self._has_worked:
                refusal = re.search(r"channel \d+: open failed: (.*)", self._read_log())
                raise (NoShell.refused(refusal[1]) if refusal else failure) from None
        # dropbear fails a channel that is opened just as another one's process dies.
        return self._start_shell(timeout)

    def answers(self, timeout: float) -> bool:
        try:
            # It takes the server to say that it has no such subsystem.
            self._ask_master(timeout, "-s", "farm-ping")
            return self._ask_master(timeout, "-O", "check") == 0
        except subprocess.TimeoutExpired:
            return False

    def close(self) -> None:
        if self._closing.acquire(blocking=False):
            self._channels.close()
            with suppress(ProcessLookupError, PermissionError):  # The second is macOS's.
                os.killpg(self._master.pid, signal.SIGKILL)
            self._master.wait()
            shutil.rmtree(self._folder, ignore_errors=True)
            assert self._master.stdin
            self._master.stdin.close()

    def _await_login(self, hop: Hop, timeout: float) -> None:
        end = time.monotonic() + timeout
        while not self._socket.exists():
            if self.closed:
                raise faults.from_ssh(hop, self._read_log())
            if time.monotonic() > end:
                raise faults.unreachable(hop, "no SSH server answered in time")
            time.sleep(0.01)

    def _read_log(self) -> str:
        with suppress(FileNotFoundError):
            return (self._folder / "log").read_text(errors="replace")
        return ""

    def _ask_master(self, timeout: float, *request: str) -> int:
        return subprocess.call(
            session_command(self._socket, *request),
            stdin=subprocess.DEVNULL,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            timeout=timeout,
        )

    def _start_shell(self, timeout: float) -> SocketChannel:
        ours, theirs = socket.socketpair()
        with theirs:
            end = theirs.fileno()
            session = subprocess.Popen(
                session_command(self._socket, "exec sh"),
                stdin=end,
                stdout=end,
                stderr=end,
                start_new_session=True,
            )
        channel = SocketChannel(self._device_name, ours, partial(_kill, session))
        self._channels.add(channel)
        # Each time, as nothing else tells that the server has refused a channel.
        await_shell(channel, timeout)
        self._has_worked = True
        return channel


def _kill(session: subprocess.Popen[bytes]) -> None:
    session.kill()
    session.wait()
