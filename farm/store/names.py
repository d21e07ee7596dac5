"""From what a user calls a run to its id."""

import re
from collections.abc import Sequence
from pathlib import Path

from farm.core.errors import UsageError
from farm.core.words import first_few
from farm.store.series import RunEntry, configs_of, of_config

_NAMES_SHOWN = 5
_STEPS_BACK = re.compile(r"(.+)~([0-9]{1,9})", re.DOTALL)


def find_run(name: str | None, runs: Sequence[RunEntry], config: str | None, folder: Path) -> str:
    """An id names a run of any config. A label, or no name at all, names one of `config`."""
    if name == "":
        raise UsageError("The name of the run is empty. Give an id or a label.")
    ids, own = [run.id for run in runs], of_config(runs, config)
    if name is None:
        if not own:
            raise _of_other_configs("Every run", runs, config, folder)
        return own[0].id
    if name in ids:
        return name
    label, back = name, 0
    if not _labelled(own, name) and (steps := _STEPS_BACK.fullmatch(name)):
        label, back = steps[1], int(steps[2])
    if series := _labelled(own, label):
        # With no config at hand, steps back stay in the config that they start from.
        series = of_config(series, series[0].config)
        if back >= len(series):
            oldest = f"{label}~{len(series) - 1}" if series[1:] else label
            raise UsageError(f"There is no run {name}. The oldest with that label is {oldest}.")
        return series[back].id
    matching = [run_id for run_id in ids if run_id.startswith(name)]
    if len(matching) == 1:
        return matching[0]
    if matching:
        raise UsageError(
            f"{len(matching)} runs start with {name!r}: {first_few(matching, _NAMES_SHOWN)}. "
            "Give more of the id."
        )
    if elsewhere := _labelled(runs, label):
        raise _of_other_configs(f"Every run with the label {label!r}", elsewhere, config, folder)
    raise UsageError(
        f"No run in {folder} starts with {name!r} or has that label. "
        f"It holds {first_few(ids, _NAMES_SHOWN)}."
    )


def _labelled(runs: Sequence[RunEntry], label: str) -> list[RunEntry]:
    return [run for run in runs if run.label == label]


def _of_other_configs(
    which: str, runs: Sequence[RunEntry], config: str | None, folder: Path
) -> UsageError:
    configs = first_few(configs_of(runs), _NAMES_SHOWN)
    return UsageError(
        f"{which} in {folder} is of another config than {config}: {configs}. "
        f"Name a run by its id, such as {runs[0].id}, or give this config that `name`."
    )
