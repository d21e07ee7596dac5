"""dropbear may abort a login in which one shell ends just as another starts."""

import threading
from contextlib import closing
from types import SimpleNamespace

import pytest

from farm.targets.shell import Shell
from farm.targets.ssh.dropbear import ChannelTurns
from tests.lab import Dropbear, Sshd
from tests.project import eventually
from tests.targets.drivers import device_of


def client_port(device):
    with Shell(device) as shell:
        return shell.run("echo $SSH_CONNECTION").text.split()[1]


@pytest.mark.parametrize(("kind", "logins"), [(Dropbear, 2), (Sshd, 1)])
def test_a_shell_gets_another_login_while_one_is_ending(home, kind, logins):
    with kind() as server, closing(device_of(server)) as device:
        ending = device.open(20)
        ending.send(b"echo $SSH_CONNECTION; exec sleep 300\n", 20)
        port = ending.receive(20).decode().split()[1]
        ending.end_input()
        assert len({port, client_port(device)}) == logins


def test_a_login_that_is_left_with_no_shell_is_closed(home):
    with Dropbear() as server, closing(device_of(server)) as device:
        for _ in range(3):
            with closing(device.open(20)) as channel:
                channel.send(b"echo started; exec sleep 300\n", 20)
                channel.receive(20)
        eventually(lambda: len(server.daemon.connections()) == 1)


def test_a_shell_does_not_end_while_another_is_starting(monkeypatch):
    monkeypatch.setattr("farm.targets.ssh.dropbear._LONGEST_WAIT", 60)
    turns = ChannelTurns("SSH-2.0-dropbear_2022.83")
    ending = threading.Thread(target=turns.before_ending, args=[SimpleNamespace(closed=False)])
    with turns.starting():
        ending.start()
        ending.join(0.2)
        assert ending.is_alive()
    ending.join()
