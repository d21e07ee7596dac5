"""The runs in which devices dropped their links, could not be reached, or were sick."""

from collections import defaultdict
from datetime import datetime

from farm.core.availability import Loss
from farm.store.columns import DAMAGE, load_time
from farm.store.database import Database
from farm.store.loading import describe_record


def losses_since(
    database: Database, config: str | None, since: datetime
) -> dict[tuple[str, str], list[Loss]]:
    """By target and device, newest first. A run counts once, by the last that it said."""
    rows = database.execute(
        """SELECT target, device, id, started, cause, message, max(position)
        FROM problems JOIN runs USING (run_key)
        WHERE cause IN ('device-lost', 'unreachable', 'offline', 'device-sick')
            AND device IS NOT NULL AND coalesce(config = ?, 1)
        GROUP BY run_key, target, device ORDER BY run_key DESC""",
        config,
    )
    found = defaultdict(list)
    for target, device, run_id, started, cause, message, _ in rows:
        try:
            if (time := load_time(started)) >= since:
                found[target, device].append(Loss(run_id, time, cause, message))
        except DAMAGE:
            database.note_damage(describe_record(run_id))
    return dict(found)
