"""Which runs belong together: those of a config, and among them those of a label."""

from collections.abc import Sequence

from msgspec import Struct

from farm.store.database import Database


class RunEntry(Struct, frozen=True):
    """What it takes to find a run, and to tell its series."""

    key: int
    id: str
    label: str | None
    config: str | None


def all_runs(database: Database) -> list[RunEntry]:
    """Newest first, as every list here is."""
    rows = database.execute("SELECT run_key, id, label, config FROM runs ORDER BY run_key DESC")
    return [RunEntry(*row) for row in rows]


def has_run(database: Database, run_id: str) -> bool:
    return bool(database.execute("SELECT 1 FROM runs WHERE id = ?", run_id))


def of_config(runs: Sequence[RunEntry], config: str | None) -> list[RunEntry]:
    """A run that was stored without a config counts for every one, and every run counts for it."""
    return [run for run in runs if config is None or run.config in (None, config)]


def configs_of(runs: Sequence[RunEntry]) -> list[str]:
    return list(dict.fromkeys(run.config for run in runs if run.config is not None))


def runs_before(database: Database, run_id: str) -> tuple[list[int], list[int]]:
    """The keys of the earlier runs of its series, and of those of its whole config."""
    runs = all_runs(database)
    if not (now := next((run for run in runs if run.id == run_id), None)):
        return [], []
    earlier = [run for run in of_config(runs, now.config) if run.key < now.key]
    return [run.key for run in earlier if run.label == now.label], [run.key for run in earlier]
