"""A server that freezes, drops the link or dies gives DeviceLost, and never a status."""

import itertools
from contextlib import closing
from functools import partial

import pytest

from farm.core.errors import DeviceFault, DeviceLost
from farm.targets.shell import Shell
from tests.lab import Adbd, Dropbear, Sshd
from tests.targets.drivers import device_of

BREAKAGES = ["freeze", "cut", "kill"]


@pytest.fixture(
    params=[Sshd, partial(Sshd, pkcs8=True), Dropbear, Adbd],
    ids=["sshd", "by_host_ssh", "dropbear", "adbd"],
)
def own_machine(request):
    with request.param() as server:
        yield server


@pytest.fixture
def shell(own_machine, home):
    with closing(device_of(own_machine)) as device, Shell(device) as shell:
        assert shell.run("true").status == 0
        yield shell


@pytest.mark.parametrize("breakage", BREAKAGES)
def test_during_a_job(own_machine, shell, breakage):
    job = shell.start("sleep 300")
    getattr(own_machine, breakage)()
    with pytest.raises(DeviceLost, match=own_machine.name):
        list(job.read_to_end(1))
    assert job.status is None

    if breakage == "kill":
        own_machine.start()
    own_machine.thaw()
    assert shell.run("echo back").text == "back"


@pytest.mark.parametrize("breakage", BREAKAGES)
def test_during_a_feed(own_machine, shell, breakage):
    def data():
        yield b"start"
        getattr(own_machine, breakage)()
        yield from itertools.repeat(bytes(1 << 20))

    with pytest.raises(DeviceLost, match=own_machine.name):
        shell.feed("cat >/dev/null", data(), timeout=1)


def test_frozen_while_idle(own_machine, shell, monkeypatch):
    for module in ("jobs", "shell"):
        monkeypatch.setattr(f"farm.targets.{module}.PATIENCE", 0.5)
    own_machine.freeze()
    with pytest.raises(DeviceLost, match="has not answered"):
        shell.run("true")
    # This one needs a new channel.
    with pytest.raises(DeviceFault, match="Check"):
        shell.run("true")
