"""Greeting a shell, and leaving out what all of a device's programs print."""

from contextlib import closing

from farm.targets.chatter import Chatter
from farm.targets.local import LocalDevice
from farm.targets.shell import Shell
from farm.targets.sockets import SocketChannel


def test_a_line_is_left_out_wherever_the_link_cuts_it():
    chatter = Chatter.of(b"WARNING: old\n\nWARNING: old\n")
    stream = b"WARNING: old\none\nWARNING: older\nWARNING: old\ntwo"
    for cut in range(len(stream)):
        first, undecided = chatter.split(stream[:cut])
        second, undecided = chatter.split(undecided + stream[cut:])
        assert (first + second, undecided) == (b"one\nWARNING: older\ntwo", b"")


def test_the_greeting_travels_with_the_first_script(monkeypatch):
    sent, send = [], SocketChannel.send
    monkeypatch.setattr(SocketChannel, "send", lambda *call: (sent.append(call), send(*call)))
    monkeypatch.setenv("LD_PRELOAD", "/absent.so")
    with closing(LocalDevice("desk")) as device, Shell(device) as shell:
        assert shell.run("uname").text == "Linux"
        [warning] = shell.chatter.lines
    assert b"/absent.so" in warning
    assert len(sent) == 1
