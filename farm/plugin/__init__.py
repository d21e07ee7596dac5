"""The pytest plugin. Without `--farm` this is all of it that is loaded."""

from collections.abc import Iterator
from typing import TYPE_CHECKING

import pytest

if TYPE_CHECKING:
    from farm.api import Device

_NAME = "farm-lab"


def pytest_addoption(parser: pytest.Parser) -> None:
    group = parser.getgroup("farm", "a lab of devices")
    group.addoption("--farm", metavar="FILE", help="Collect each case of this lab's matrix.")
    group.addoption("--farm-state", metavar="DIR", help="Where the run is stored.")
    for name, what in (("target", "targets"), ("tflite", "TFLite versions")):
        help = f"Only these {what}. Unlike with -k, no others are contacted."
        group.addoption(f"--farm-{name}", metavar="GLOB", action="append", default=[], help=help)
    help = "Only these values of an axis."
    group.addoption("--farm-axis", metavar="NAME=GLOB", action="append", default=[], help=help)


def pytest_configure(config: pytest.Config) -> None:
    if config.getoption("farm") is not None:
        from farm.plugin.lab import LabPlugin

        config.pluginmanager.register(LabPlugin(config), _NAME)


@pytest.fixture
def farm_device(request: pytest.FixtureRequest) -> Iterator["Device"]:
    """A leased device with its bundle. A test that asks for it runs once for each cell."""
    lab = request.config.pluginmanager.get_plugin(_NAME)
    if lab is None:
        pytest.skip("it needs a device: give pytest --farm FILE")
    yield from lab.device(request.param)
