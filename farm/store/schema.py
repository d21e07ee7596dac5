"""The store's format, as the steps that build it.

A store of version N has had the first N steps. To change the format, append a step and never
edit one: users hold stores that the earlier ones made.
"""

APPLICATION_ID = int.from_bytes(b"farm")
"""Marks an SQLite file as a store, so that farm never adds its tables to anything else."""

TABLES_OF_A_RUN = ("run_cells", "results", "problems")
"""Those whose rows refer to a run by its key."""

Migration = tuple[str, ...]

_VERSION_1: Migration = (
    f"PRAGMA application_id = {APPLICATION_ID}",
    """CREATE TABLE runs (
        run_key INTEGER PRIMARY KEY,
        id TEXT NOT NULL UNIQUE,
        started TEXT NOT NULL,
        finished TEXT,
        selection TEXT NOT NULL,
        stopped_with INTEGER,
        label TEXT,
        imported INTEGER NOT NULL DEFAULT 0,
        terms TEXT NOT NULL DEFAULT '{}',
        models TEXT
    )""",
    # Cells and cases are shared by all runs, so a result names them in a few bytes.
    """CREATE TABLE cells (
        cell_key INTEGER PRIMARY KEY,
        target TEXT NOT NULL,
        tflite TEXT NOT NULL,
        backend TEXT NOT NULL,
        UNIQUE (target, tflite, backend)
    )""",
    """CREATE TABLE cases (
        case_key INTEGER PRIMARY KEY,
        id TEXT NOT NULL UNIQUE,
        kind TEXT NOT NULL,
        binary TEXT NOT NULL,
        suite TEXT NOT NULL,
        name TEXT NOT NULL
    )""",
    """CREATE TABLE run_cells (
        position INTEGER PRIMARY KEY,
        run_key INTEGER NOT NULL REFERENCES runs ON DELETE CASCADE,
        cell_key INTEGER NOT NULL REFERENCES cells,
        listed INTEGER NOT NULL DEFAULT 0,
        bundle TEXT,
        observed TEXT NOT NULL DEFAULT '{}',
        unnamed TEXT,
        loose_output TEXT NOT NULL DEFAULT '',
        UNIQUE (run_key, cell_key)
    )""",
    # Planning a case writes its row with these defaults, so a run is true wherever it stops.
    # `output` comes last because SQLite reads a row only as far as the columns asked for.
    """CREATE TABLE results (
        position INTEGER PRIMARY KEY,
        run_key INTEGER NOT NULL REFERENCES runs ON DELETE CASCADE,
        cell_key INTEGER NOT NULL REFERENCES cells,
        case_key INTEGER NOT NULL REFERENCES cases,
        outcome TEXT NOT NULL DEFAULT 'not_run',
        seconds REAL NOT NULL DEFAULT 0,
        cause TEXT,
        blame TEXT,
        flags TEXT NOT NULL DEFAULT '',
        attempts TEXT NOT NULL DEFAULT '[]',
        details TEXT NOT NULL DEFAULT '{}',
        output TEXT NOT NULL DEFAULT '',
        UNIQUE (run_key, cell_key, case_key)
    )""",
    # A case's history is a range of this index, and its last real verdict is that range's end.
    """CREATE INDEX verdicts_by_case ON results (case_key, cell_key, run_key)
        WHERE outcome != 'not_run'""",
    # A run is counted from this index alone, however much its cases printed.
    "CREATE INDEX outcomes_by_run ON results (run_key, cell_key, outcome, flags)",
    """CREATE TABLE problems (
        position INTEGER PRIMARY KEY,
        run_key INTEGER NOT NULL REFERENCES runs ON DELETE CASCADE,
        target TEXT NOT NULL,
        tflite TEXT,
        cause TEXT NOT NULL,
        message TEXT NOT NULL,
        device TEXT,
        overcome INTEGER NOT NULL DEFAULT 0
    )""",
    "CREATE INDEX problems_by_run ON problems (run_key)",
)

_VERSION_2: Migration = (
    "ALTER TABLE runs ADD config TEXT",
    "ALTER TABLE runs ADD revision TEXT",
    "ALTER TABLE runs ADD gate TEXT",
    "ALTER TABLE problems ADD variant TEXT NOT NULL DEFAULT '{}'",
    # SQLite cannot change a UNIQUE constraint in place. Keys are kept, so no result is rewritten.
    # The new table is the one to be renamed, since references to a table follow its renaming.
    """CREATE TABLE new_cells (
        cell_key INTEGER PRIMARY KEY,
        target TEXT NOT NULL,
        tflite TEXT NOT NULL,
        backend TEXT NOT NULL,
        variant TEXT NOT NULL DEFAULT '{}',
        UNIQUE (target, tflite, backend, variant)
    )""",
    """INSERT INTO new_cells (cell_key, target, tflite, backend)
        SELECT cell_key, target, tflite, backend FROM cells""",
    "DROP TABLE cells",
    "ALTER TABLE new_cells RENAME TO cells",
    # These two are a server's, for the runs that workers carry out. `text` is NULL once one ends.
    """CREATE TABLE orders (
        run_id TEXT PRIMARY KEY REFERENCES runs (id) ON DELETE CASCADE,
        key TEXT NOT NULL UNIQUE,
        accepted TEXT NOT NULL,
        stopped_with INTEGER,
        text TEXT
    )""",
    """CREATE TABLE shares (
        run_id TEXT NOT NULL REFERENCES runs (id) ON DELETE CASCADE,
        worker TEXT NOT NULL,
        state TEXT NOT NULL,
        attempt INTEGER NOT NULL DEFAULT 0,
        stored INTEGER NOT NULL DEFAULT 0,
        PRIMARY KEY (run_id, worker)
    )""",
)

MIGRATIONS: tuple[Migration, ...] = (_VERSION_1, _VERSION_2)

VIEWS: dict[int, Migration] = {
    1: (
        """CREATE TEMP VIEW runs AS
            SELECT *, NULL AS config, NULL AS revision, NULL AS gate FROM main.runs""",
        "CREATE TEMP VIEW cells AS SELECT *, '{}' AS variant FROM main.cells",
        "CREATE TEMP VIEW problems AS SELECT *, '{}' AS variant FROM main.problems",
    ),
}
"""By format, what makes a store that cannot be upgraded read like one of the newest."""
