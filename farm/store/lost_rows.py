"""Rows whose keys are damaged. No join finds them, so a failure could vanish from its run."""

from math import inf

from farm.store.database import Database

# Text sorts after every number, so these two ranges of an index hold it too.
_OF_NO_RUN = """(stray.run_key > (SELECT max(run_key) FROM runs)
    OR stray.run_key < (SELECT min(run_key) FROM runs))"""

_SIGNS = (
    """SELECT 1 FROM run_cells LEFT JOIN cells USING (cell_key)
    WHERE run_key = ?1 AND target IS NULL""",
    # A row that names no run is taken to be from the run of a row beside it, if that run lacks it.
    *(
        f"""SELECT 1 FROM {table} AS stray CROSS JOIN {table} AS beside
        ON beside.position IN (stray.position - 1, stray.position + 1)
        WHERE {_OF_NO_RUN} AND +beside.run_key = ?1
        AND NOT EXISTS (SELECT 1 FROM {table} AS own WHERE run_key = ?1 AND {same})"""
        for table, same in (
            ("run_cells", "cell_key = stray.cell_key"),
            ("results", "cell_key = stray.cell_key AND case_key = stray.case_key"),
        )
    ),
)


def has_lost_rows(database: Database, run_key: int) -> bool:
    if any(database.execute(f"{sign} LIMIT 1", run_key) for sign in _SIGNS):
        return True
    rows = database.execute("SELECT cell_key FROM run_cells WHERE run_key = ?", run_key)
    # From each cell of its results to the next, so that a long run costs no more than a short one.
    following = "SELECT min(cell_key) FROM results AS own WHERE run_key = ? AND cell_key > ?"
    key = -inf
    while (key := database.execute(following, run_key, key)[0][0]) is not None:
        if not isinstance(key, int) or [key] not in rows:
            return True
    return False
