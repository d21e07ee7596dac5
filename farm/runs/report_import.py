"""From farm's own JSON reports to stored runs."""

import json
from collections.abc import Sequence
from pathlib import Path, PurePath

from msgspec.structs import replace

from farm.config import Config, default_name
from farm.core.errors import UsageError
from farm.core.runs import Run
from farm.reports.json_reading import UnfitReport, read_report
from farm.runs.input_files import name_of, read_input
from farm.store.columns import DAMAGE, load_details, load_seconds

LARGEST_REPORT = 256_000_000


def runs_in(files: Sequence[Path], config: Config | None, state_dir: Path) -> list[Run]:
    """One for each file, as this state folder is to hold it."""
    return [_with_config_here(_run_in(file), config, state_dir) for file in files]


def _run_in(file: Path) -> Run:
    text = read_input(file, LARGEST_REPORT, "a report. Split the run with --target.")
    try:
        run = read_report(text)
    except UnfitReport as error:
        raise UsageError(f"{name_of(file)} {error}") from error
    for result in run.results:
        try:
            load_details(json.dumps(result.details))
            load_seconds(result.seconds)
            for each in result.attempts:
                load_seconds(each.seconds)
        except DAMAGE as error:
            raise UsageError(
                f"{name_of(file)} has a result that farm cannot have written, "
                f"for {result.case} on {result.cell}: {error}."
            ) from error
    return run


def _with_config_here(run: Run, config: Config | None, state_dir: Path) -> Run:
    """A config's `name` holds everywhere. One without a name is known by the name of its file."""
    file = run.criteria.config_file
    if config and file in (None, config.path.name):
        name, path = config.name_in(state_dir), default_name(config.path, state_dir)
    elif file:
        name = path = f"../{PurePath(file).name}"  # As if it lay beside the state folder.
    else:
        return run
    criteria = replace(run.criteria, config_file=file and path)
    return replace(run, config=run.config or name, criteria=criteria)
