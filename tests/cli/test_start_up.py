"""What must not be loaded before it is needed. The benchmark has the times."""

import os
import select
import subprocess
import sys

import pytest

from farm.cli.running import watching
from tests.builders import CELL

SLOW = {"numpy", "paramiko", "rich", "docker", "jinja2", "elftools"}


@pytest.mark.parametrize(
    ("module", "unwanted"),
    [("farm.cli", SLOW | {"pydantic", "yaml", "sqlite3"}), ("farm.cli.running", SLOW)],
)
def test_slow_libraries_wait(module, unwanted):
    code = f"import sys, {module}; print(*sys.modules)"
    loaded = set(subprocess.check_output([sys.executable, "-c", code], text=True).split())
    assert module in loaded
    assert not loaded & unwanted


def test_a_terminal_shows_progress_before_the_first_event(monkeypatch):
    monkeypatch.setenv("TERM", "xterm")
    screen, end = os.openpty()
    with os.fdopen(end, "w") as terminal, os.fdopen(screen, "rb", 0) as shown:
        monkeypatch.setattr(sys, "stderr", terminal)
        with watching([CELL]):
            seen = b""
            while b"0/1 cells" not in seen:
                assert select.select([shown], [], [], 20)[0], seen
                seen += shown.read(1000)
