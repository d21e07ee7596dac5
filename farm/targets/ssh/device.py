"""Shells on a board, as exec channels. Nothing here needs SFTP."""

import threading
from contextlib import suppress

import paramiko

from farm.config import SshSpec
from farm.core.device import FULL_PACKET
from farm.core.errors import DeviceLost
from farm.targets.ssh.link import LINK_ERRORS, Link
from farm.targets.ssh.route import find_route
from farm.targets.ssh.watchdog import deadline

# sshd allows ten, and counts one that is still closing.
_CHANNELS_PER_LINK = 8
_OPEN_RETRIES = 8


class SshChannel:
    def __init__(self, device_name: str, link: Link, timeout: float) -> None:
        self._device_name = device_name
        self._link = link
        self._abandoned = False
        with deadline(timeout, link.close):
            self._channel = link.transport.open_session(timeout=timeout)
            # Unread, stderr would fill up and block stdout.
            self._channel.set_combine_stderr(True)
            self._channel.exec_command("exec sh")

    @property
    def closed(self) -> bool:
        return self._channel.closed

    def send(self, data: bytes, timeout: float) -> None:
        self._channel.settimeout(None)
        try:
            with deadline(timeout, self._link.close):
                # paramiko copies all that is left for each packet that it sends.
                for start in range(0, len(data), FULL_PACKET):
                    self._send_piece(data[start : start + FULL_PACKET])
        except LINK_ERRORS as error:
            raise DeviceLost.while_sending(self._device_name, error) from error

    def end_input(self) -> None:
        with suppress(*LINK_ERRORS), deadline(20, self._link.close):
            self._channel.shutdown_write()

    def receive(self, timeout: float) -> bytes:
        self._channel.settimeout(timeout)
        try:
            # Reading also writes, to widen the window.
            with deadline(timeout + 20, self._link.close):
                data = self._channel.recv(256 * 1024)
        except TimeoutError:
            raise
        except LINK_ERRORS:
            return b""
        # Closing kills the job, and the status of that must not read as a crash.
        return b"" if self._abandoned else data

    def close(self) -> None:
        self._abandoned = True
        with suppress(*LINK_ERRORS), deadline(1, self._link.close):
            self._channel.close()

    def _send_piece(self, piece: bytes) -> None:
        while piece:
            if not (sent := self._channel.send(piece)):
                raise paramiko.SSHException("the channel is closed")
            piece = piece[sent:]


class SshDevice:
    def __init__(self, spec: SshSpec) -> None:
        self.name = spec.name
        self._spec = spec
        self._opening = threading.Lock()
        self._links: dict[Link, list[SshChannel]] = {}

    def open(self, timeout: float) -> SshChannel:
        with self._opening:
            if link := self._link_with_room():
                try:
                    return self._add_channel(link, timeout)
                except paramiko.ChannelException:
                    pass  # The server allows fewer sessions. Those that it has must live on.
                except LINK_ERRORS as error:
                    raise self._give_up(link, error) from error
            link = Link(find_route(self._spec), timeout)
            try:
                return self._add_channel(link, timeout)
            except LINK_ERRORS as error:
                raise self._give_up(link, error) from error

    def close(self) -> None:
        links, self._links = self._links, {}
        for link in list(links):
            link.close()

    def _link_with_room(self) -> Link | None:
        for link, channels in reversed(list(self._links.items())):
            channels[:] = [channel for channel in channels if not channel.closed]
            if not link.transport.is_active():
                self._links.pop(link, None)
                link.close()
            elif len(channels) < _CHANNELS_PER_LINK:
                return link
        return None

    def _add_channel(self, link: Link, timeout: float) -> SshChannel:
        channel = self._open_channel(link, timeout)
        self._links.setdefault(link, []).append(channel)
        return channel

    def _give_up(self, link: Link, error: Exception) -> DeviceLost:
        link.close()
        return DeviceLost(
            f"{self.name} did not start a shell ({str(error) or 'no answer'}). "
            "Check its power and its link, and that `ssh` to it can run a command."
        )

    def _open_channel(self, link: Link, timeout: float) -> SshChannel:
        # dropbear fails a channel that is opened just as another one's process dies.
        for _ in range(_OPEN_RETRIES):
            try:
                return SshChannel(self.name, link, timeout)
            except paramiko.SSHException as error:
                refused = isinstance(error, paramiko.ChannelException)
                if refused or "Timeout" in str(error) or not link.transport.is_active():
                    raise
        return SshChannel(self.name, link, timeout)
