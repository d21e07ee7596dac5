"""The Temporal that comes with the server."""

import subprocess
import sys
from contextlib import suppress
from pathlib import Path

import pytest

from farm.core.errors import RuntimeFault
from farm.server.temporal.embedded import EmbeddedTemporal
from tests.lab.host import program
from tests.temporal.lab import until

pytestmark = pytest.mark.xdist_group("temporal")

SERVER = """
import pathlib, sys
from farm.server.temporal.embedded import EmbeddedTemporal, fetch_program

with EmbeddedTemporal(fetch_program(lambda _: None), pathlib.Path(sys.argv[1])) as temporal:
    print(temporal.pid, flush=True)
    input()
"""


def is_running(pid):
    with suppress(FileNotFoundError, ProcessLookupError):
        return "State:\tZ" not in Path(f"/proc/{pid}/status").read_text()
    return False


def test_all_its_ports_are_on_loopback(lab):
    listing = subprocess.check_output([program("ss", "iproute2"), "-Hltunp"], text=True)
    own = [line.split()[4] for line in listing.splitlines() if f"pid={lab.temporal.pid}," in line]
    assert f"127.0.0.1:{lab.temporal.port}" in own
    assert {address.rpartition(":")[0] for address in own} == {"127.0.0.1"}


def test_it_dies_with_a_server_that_is_killed(tmp_path):
    command = [sys.executable, "-c", SERVER, tmp_path]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as server:
        pid = int(server.stdout.readline())
        assert is_running(pid)
        server.kill()
    until(lambda: not is_running(pid))


def test_one_that_cannot_start_is_an_error_with_its_last_words(tmp_path):
    failing = tmp_path / "failing"
    failing.write_text("#!/bin/sh\necho database or disk is full; exit 1\n")
    failing.chmod(0o755)
    with pytest.raises(RuntimeFault, match=r"(?s)did not start.*disk is full"):
        EmbeddedTemporal(failing, tmp_path / "temporal").__enter__()
