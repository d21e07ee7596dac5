"""Saying what to do about a phone that adb cannot use."""

import subprocess
from contextlib import closing

import pytest
from msgspec.structs import replace

from farm.core.errors import DeviceFault
from farm.targets import connect
from farm.targets.adb import explain_state
from farm.targets.shell import Shell
from tests.lab import Adbd
from tests.lab.daemon import LOOPBACK, reserved_port
from tests.targets.drivers import device_of, spec_of

pytestmark = pytest.mark.usefixtures("home")


def fault(spec):
    with closing(connect(spec)) as device, pytest.raises(DeviceFault) as caught:
        device.open(20)
    return caught.value.cause, str(caught.value)


def test_an_unknown_serial(adbd):
    cause, message = fault(replace(spec_of(adbd), serial="ABSENT"))
    assert cause == "unreachable"
    assert "'ABSENT' not found" in message
    assert "`adb devices`" in message


def test_a_network_phone_that_refuses(adbd):
    with reserved_port() as port:
        cause, message = fault(replace(spec_of(adbd), serial=f"{LOOPBACK}:{port}"))
    assert cause == "unreachable"
    assert "refused" in message


def test_a_dead_server_port(adbd):
    with reserved_port() as port:
        cause, message = fault(replace(spec_of(adbd), adb_server=(LOOPBACK, port)))
    assert cause == "unreachable"
    assert "`adb_server`" in message


def test_a_network_phone_is_connected_again():
    with Adbd() as phone, closing(device_of(phone)) as device:
        for _ in range(2):
            subprocess.run(phone.adb_command("disconnect"), check=True, capture_output=True)
            with Shell(device) as shell:
                assert shell.run("echo here").text == "here"


def test_an_offline_phone():
    with Adbd() as phone:
        phone.kill()
        cause, message = fault(spec_of(phone))
    assert cause == "offline"
    assert "adb reconnect offline" in message


# The lab's adbd has no authorisation step, so these are given as text.
@pytest.mark.parametrize(
    ("complaint", "cause", "remedy"),
    [
        (
            "error: device unauthorized.\nThis adb server's $ADB_VENDOR_KEYS is not set",
            "unauthorized",
            "phone: device unauthorized. Unlock it and accept the prompt",
        ),
        ("error: device still authorizing", "unauthorized", "accept the prompt"),
        ("error: insufficient permissions for device", "unauthorized", "udev rules"),
        ("recovery", "offline", "adb reboot"),
    ],
)
def test_the_wording_for_a_state(complaint, cause, remedy):
    explained = explain_state("phone", complaint)
    assert explained.cause == cause
    assert remedy in str(explained)


def test_no_adb_program(adbd, home, monkeypatch):
    monkeypatch.setenv("PATH", str(home))
    cause, message = fault(spec_of(adbd))
    assert cause == "tool-missing"
    assert "platform tools" in message
