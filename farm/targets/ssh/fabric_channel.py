"""A shell on a paramiko connection, as an exec channel. Nothing here needs SFTP."""

from collections.abc import Callable
from contextlib import suppress

import paramiko

from farm.core.device import FULL_PACKET
from farm.core.errors import DeviceLost
from farm.targets.ssh.dropbear import ChannelTurns
from farm.targets.ssh.watchdog import deadline

LINK_ERRORS = (paramiko.SSHException, OSError, EOFError)


class FabricChannel:
    def __init__(
        self,
        device_name: str,
        transport: paramiko.Transport,
        close_link: Callable[[], None],
        turns: ChannelTurns,
        timeout: float,
    ) -> None:
        self._device_name = device_name
        self._close_link = close_link
        self._turns = turns
        self._abandoned = False
        with turns.starting(), deadline(timeout, close_link):
            self._channel = transport.open_session(timeout=timeout)
            # Unread, stderr would fill up and block stdout.
            self._channel.set_combine_stderr(True)
            self._channel.exec_command("exec sh")

    @property
    def closed(self) -> bool:
        return self._channel.closed

    def send(self, data: bytes, timeout: float) -> None:
        self._channel.settimeout(None)
        try:
            with deadline(timeout, self._close_link):
                # paramiko copies all that is left for each packet that it sends.
                for start in range(0, len(data), FULL_PACKET):
                    self._send_piece(data[start : start + FULL_PACKET])
        except LINK_ERRORS as error:
            raise DeviceLost.while_sending(self._device_name, error) from error

    def end_input(self) -> None:
        self._turns.before_ending(self._channel)
        with suppress(*LINK_ERRORS), deadline(20, self._close_link):
            self._channel.shutdown_write()

    def receive(self, timeout: float) -> bytes:
        self._channel.settimeout(timeout)
        try:
            # Reading also writes, to widen the window.
            with deadline(timeout + 20, self._close_link):
                data = self._channel.recv(256 * 1024)
        except TimeoutError:
            raise
        except LINK_ERRORS:
            return b""
        # Closing kills the job, and the status of that must not read as a crash.
        return b"" if self._abandoned else data

    def close(self) -> None:
        self._abandoned = True
        self._turns.before_ending(self._channel)
        with suppress(*LINK_ERRORS), deadline(1, self._close_link):
            self._channel.close()

    def _send_piece(self, piece: bytes) -> None:
        while piece:
            if not (sent := self._channel.send(piece)):
                raise paramiko.SSHException("the channel is closed")
            piece = piece[sent:]
