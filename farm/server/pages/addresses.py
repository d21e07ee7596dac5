"""Where each page is."""

from collections.abc import Mapping
from urllib.parse import quote, urlencode

from farm.core.cells import Case, Cell
from farm.reports.html.links import place_words, view
from farm.reports.text import one_line


def address(path: str, **query: str | None) -> str:
    values = {key: value for key, value in query.items() if value is not None}
    given = urlencode(values, errors="replace")  # A label or a file's name need not be UTF-8.
    return f"{path}?{given}" if given else path


def run_address(run_id: str, live: bool = False) -> str:
    return f"/{'live' if live else 'runs'}/{quote(run_id, safe='', errors='replace')}"


def series_address(config: str | None, label: str | None) -> str:
    return address("/runs", config=config or "", label=label or "")


def cell_address(run_id: str, cell: Cell) -> str:
    filters = view(cell.variant, target=cell.target, backend=cell.backend, tflite=cell.tflite)
    return f"{run_address(run_id)}#results?{filters}"


def result_address(run_id: str, cell: Cell, case: Case) -> str:
    filters = view(case=str(case), open=f"{case} on {place_words(cell)}")
    return f"{run_address(run_id)}#results?{filters}"


def history_address(case: Case, query: Mapping[str, str]) -> str:
    return f"/history?{urlencode({**query, 'case': one_line(str(case))})}"
