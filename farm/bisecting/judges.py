"""Choosing how a search judges its builds."""

from collections.abc import Callable
from pathlib import Path

from msgspec.structs import replace

from farm.bisecting.evidence import Judge
from farm.bisecting.failures import FailureJudge
from farm.bisecting.trying import Trials
from farm.config import Config
from farm.core.errors import UsageError
from farm.core.events import Listener
from farm.core.selection import Selection
from farm.engine.request import DEFAULT_WAIT
from farm.fetching import provide_model_libraries


def make_judge(
    config: Config,
    selection: Selection,
    state_dir: Path,
    *,
    slower: bool = False,
    wait: float = DEFAULT_WAIT,
    listener: Listener = lambda event: None,
    progress: Callable[[str], None] = lambda text: None,
) -> Judge:
    """The selection's cells share one bundle. Raises UsageError."""
    trials = Trials(config, selection, state_dir, wait, listener)
    trials.request(Path())  # Planning reads no bundle, and finds a mistyped name before any build.
    if not slower:
        return FailureJudge(trials.observe, progress)
    if not (config.models and selection.wants_models):
        raise UsageError("--slower compares the latencies of models. Select one with --model.")
    provide_model_libraries()
    from farm.bisecting.slowdowns import SlowdownJudge

    models = replace(selection, suites=(), cases=(), models=selection.models or ("*",))
    return SlowdownJudge(replace(trials, selection=models), progress)
