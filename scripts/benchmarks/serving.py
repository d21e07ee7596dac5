"""Time the pages of `farm serve`, with a year of nights in the store."""

import os
import subprocess
import time
from collections.abc import Callable
from contextlib import closing
from http.client import HTTPConnection
from pathlib import Path
from urllib.parse import urlsplit

from farm.core.events import CaseFinished
from farm.core.selection import Selection
from farm.store import Store
from scripts.benchmarks.timing import FARM, Took, in_turn
from scripts.benchmarks.year import CASES_IN_A_CELL, CELLS, PULL_REQUESTS_A_DAY, build_year, result

PAGES = (
    *("/", "/series", "/runs?label=nightly", "/runs/{last}", "/live/{live}"),
    *("/compare?new={last}", "/compare?old=20250101-030000&new={last}"),
    *("/history?case=Op*", "/history?case=Op7_CpuAcc_Test"),
    *("/api/runs", "/api/runs/{last}"),
)


def serve(folder: Path, repeats: int) -> str:
    lines = []
    for pull_requests in (0, PULL_REQUESTS_A_DAY):
        build_year(folder / str(pull_requests), pull_requests=pull_requests)
        lines.append(f"farm serve, with a year of nights and {pull_requests} pull requests a day:")
        lines += time_pages(folder / str(pull_requests), repeats)
    return "\n".join(lines)


def time_pages(folder: Path, repeats: int) -> list[str]:
    command = [*FARM, "serve", "--port", "0", "--state", folder]
    with (
        Store(folder) as store,
        subprocess.Popen(command, cwd=folder, stdout=subprocess.PIPE, text=True) as server,
    ):
        try:
            runs = {"last": store.runs(1, "nightly")[0].id, "live": _begin_a_run(store)}
            address = urlsplit(server.stdout.readline().strip()).netloc
            fetches = [_fetching(server.pid, address, path.format(**runs)) for path in PAGES]
            return [
                f"  {path}: {took}, {took.cpu:.2f} s of CPU"
                for path, took in zip(PAGES, in_turn(repeats, *fetches), strict=True)
            ]
        finally:
            server.terminate()


def _begin_a_run(store: Store) -> str:
    recorder = store.begin(Selection(), CELLS, label="live")
    for cell in CELLS:
        for number in range(CASES_IN_A_CELL):
            recorder(CaseFinished(result(cell, number, fails=number < 7)))
    recorder.flush()
    return recorder.run_id


def _fetching(pid: int, address: str, path: str) -> Callable[[], Took]:
    def once() -> Took:
        start, cpu = time.perf_counter(), _cpu_seconds(pid)
        with closing(HTTPConnection(address)) as connection:
            connection.request("GET", path)
            response = connection.getresponse()
            response.read()
        if response.status != 200:
            raise SystemExit(f"{path} gave {response.status}")
        return Took(time.perf_counter() - start, _cpu_seconds(pid) - cpu, 0)

    return once


def _cpu_seconds(pid: int) -> float:
    user, system = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[11:13]
    return (int(user) + int(system)) / os.sysconf("SC_CLK_TCK")
