"""Cells as rows. No other module knows which columns make up one."""

from farm.core.cells import Cell
from farm.store.database import Database

_COLUMNS = "target, tflite, backend"


def cells_by_key(database: Database) -> dict[int, Cell]:
    """Every cell that any run has had. A lab has few, however long it has run."""
    rows = database.execute(f"SELECT cell_key, {_COLUMNS} FROM cells")
    return {key: Cell(*names) for key, *names in rows}


def keys_by_cell(database: Database) -> dict[Cell, int]:
    return {cell: key for key, cell in cells_by_key(database).items()}


def add_cell(database: Database, cell: Cell) -> int:
    """Gives its key, whether it is new or not."""
    names = (cell.target, cell.tflite, cell.backend)
    database.execute(f"INSERT OR IGNORE INTO cells ({_COLUMNS}) VALUES (?, ?, ?)", *names)
    [[key]] = database.execute(f"SELECT cell_key FROM cells WHERE ({_COLUMNS}) = (?, ?, ?)", *names)
    return int(key)


def cells_of_run(database: Database, run_key: int) -> dict[int, Cell]:
    """By key, in the run's order."""
    rows = database.execute(
        f"""SELECT cell_key, {_COLUMNS} FROM run_cells JOIN cells USING (cell_key)
        WHERE run_key = ? ORDER BY position""",
        run_key,
    )
    return {key: Cell(*names) for key, *names in rows}
