"""A command of the user's on this machine."""

import signal
import subprocess
import threading

import pytest

from farm.engine.host import HostCommand


def test_ctrl_c_just_as_it_starts_does_not_leave_it_running(tmp_path, monkeypatch):
    started = []

    class Interrupted(subprocess.Popen):
        def __init__(self, *arguments, **keys):
            super().__init__(*arguments, **keys)
            started.append(self)
            signal.pthread_kill(threading.main_thread().ident, signal.SIGINT)

    monkeypatch.setattr(subprocess, "Popen", Interrupted)
    with pytest.raises(KeyboardInterrupt):
        HostCommand("exec sleep 60", tmp_path, {}).run()

    assert started[0].wait(20) < 0
