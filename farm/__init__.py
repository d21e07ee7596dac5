"""Run a TFLite delegate's tests on a lab of devices, with a true verdict for every case."""

# pytest imports this package in every project that has it installed, so it loads nothing yet.
TYPE_CHECKING = False
if TYPE_CHECKING:
    from farm.api import (
        Cell,
        Completed,
        Config,
        Device,
        FarmError,
        Problem,
        Result,
        Run,
        load_config,
        load_run,
        run,
    )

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

if not TYPE_CHECKING:  # Or a type checker would accept any misspelt name.

    def __getattr__(name: str) -> object:
        if name not in __all__:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        from farm import api

        return getattr(api, name)
