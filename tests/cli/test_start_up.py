"""What must not be loaded before it is needed. The benchmark has the times."""

import subprocess
import sys

import pytest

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
