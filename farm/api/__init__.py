"""The names in `farm.__all__`. They stay as they are, so each wraps what is free to change."""

from farm.api.devices import Completed, Device
from farm.api.results import Cell, Problem, Result, Run
from farm.api.running import Config, load_config, load_run, run
from farm.core.errors import FarmError

__all__ = [
    "Cell",
    "Completed",
    "Config",
    "Device",
    "FarmError",
    "Problem",
    "Result",
    "Run",
    "load_config",
    "load_run",
    "run",
]
