"""This machine as a device."""

import os
import signal
import socket
import subprocess
import sys
from contextlib import suppress
from functools import partial

from farm.core.errors import DeviceFault
from farm.targets.sockets import OpenChannels, SocketChannel


class LocalDevice:
    def __init__(self, name: str) -> None:
        self.name = name
        self._channels = OpenChannels()

    def open(self, timeout: float) -> SocketChannel:
        ours, theirs = socket.socketpair()
        with theirs:
            end = theirs.fileno()
            # A session of its own: Ctrl-C must reach farm first, or it would read as a crash.
            shell = subprocess.Popen(
                ["/bin/sh"], stdin=end, stdout=end, stderr=end, start_new_session=True
            )
        channel = SocketChannel(self.name, ours, partial(_kill, shell))
        self._channels.add(channel)
        return channel

    def close(self) -> None:
        self._channels.close()


class LocalTarget(LocalDevice):
    """This machine where it is to run the cases, and not only adb."""

    def open(self, timeout: float) -> SocketChannel:
        if sys.platform != "linux":
            raise DeviceFault(
                "host-unsupported",
                f"{self.name} is this computer, and cases run only on Linux and Android. "
                "Use the transport `ssh`, `adb` or `docker`.",
            )
        return super().open(timeout)


def _kill(shell: subprocess.Popen[bytes]) -> None:
    with suppress(ProcessLookupError, PermissionError):  # macOS refuses a group that has ended.
        os.killpg(shell.pid, signal.SIGKILL)
    with suppress(subprocess.TimeoutExpired):
        shell.wait(1)
