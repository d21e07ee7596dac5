from textwrap import dedent

import pytest

from farm.config import load_config
from farm.core.errors import ConfigError

DESKTOP = "targets: {desktop: {transport: local, platform: linux-x86_64, backends: CpuRef}}\n"


@pytest.fixture
def write(tmp_path):
    def write(name, content):
        path = tmp_path / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content if isinstance(content, bytes) else dedent(content).encode())
        return path

    return write


@pytest.fixture
def load(write):
    """Loads a farm.yaml. Versions and a target are added at its end if it has none."""

    def load(text):
        text = dedent(text).lstrip("\n") + "\n"
        keys = [line.partition(":")[0] for line in text.splitlines()]
        text += "" if "tflite" in keys else "tflite: [2.5, 2.7]\n"
        text += "" if "targets" in keys else DESKTOP
        return load_config(write("farm.yaml", text))

    return load


@pytest.fixture
def refusal(load):
    def refusal(text):
        with pytest.raises(ConfigError) as caught:
            load(text)
        return caught.value

    return refusal


@pytest.fixture
def load_target(load):
    """Loads one target, `board`. The keys that are given start on line 3."""

    def load_target(*lines, transport="ssh"):
        given = [line.partition(":")[0] for line in lines]
        needed = {"transport": transport, "platform": "linux-aarch64", "backends": "CpuRef"}
        rest = [f"{key}: {value}" for key, value in needed.items() if key not in given]
        body = "".join(f"    {line}\n" for line in [*lines, *rest])
        return load(f"targets:\n  board:\n{body}").targets[0]

    return load_target
