"""Which runs are old enough to go."""

from collections import defaultdict
from collections.abc import Sequence, Set
from contextlib import suppress
from datetime import datetime

from farm.store.columns import DAMAGE, load_time
from farm.store.database import Database
from farm.store.series import RunEntry, all_runs, configs_of, of_config

ALWAYS_KEPT = 30
"""The latest runs stay however old they are, so that a lab that has stood idle keeps its past."""
IDLE_SERIES_KEPT = 30
"""Of the labels that are no longer in use, the most frequent. Others are of past pull requests."""


def old_runs(
    database: Database, before: datetime, config: str | None, next_label: str | None
) -> list[str]:
    """Never an import, whose log may be gone, nor a run whose age is unreadable.

    Nor a run of another config, which has a `keep.run_days` of its own.
    """
    made, old = set(), set()
    for key, started in database.execute("SELECT run_key, started FROM runs WHERE imported = 0"):
        made.add(key)
        with suppress(*DAMAGE):
            if load_time(started) < before:
                old.add(key)
    runs = [run for run in all_runs(database) if run.key in made]
    going = set(old)
    for each in {config, *configs_of(runs)}:  # A run without a config may serve any of them.
        going -= _needed(of_config(runs, each), old, next_label)
    return [run.id for run in of_config(runs, config) if run.key in going]


def _needed(runs: Sequence[RunEntry], old: Set[int], next_label: str | None) -> set[int]:
    """The latest runs of one config, and the latest of each series that may go on."""
    series: defaultdict[str | None, list[RunEntry]] = defaultdict(list)
    for run in runs:
        series[run.label].append(run)
    in_use = {None, next_label} | {run.label for run in runs if run.key not in old}
    idle = [its for label, its in series.items() if label not in in_use and len(its) > 1]
    idle.sort(key=len, reverse=True)
    kept = [runs, *(series[label] for label in in_use), *idle[:IDLE_SERIES_KEPT]]
    return {run.key for its in kept for run in its[:ALWAYS_KEPT]}


def without_baselines(database: Database, going: Sequence[str]) -> list[str]:
    """A gate that stays may still be running or be resumed, so its baseline stays too."""
    if not going:
        return []
    rows = database.execute(
        "SELECT id, json_extract(terms, '$.baseline.run') FROM runs WHERE json_valid(terms)"
    )
    gone = set(going)
    needed = {baseline for run_id, baseline in rows if baseline and run_id not in gone}
    return [run_id for run_id in going if run_id not in needed]


def remove_runs(database: Database, ids: Sequence[str]) -> None:
    for run_id in ids:
        database.execute("DELETE FROM runs WHERE id = ?", run_id)
