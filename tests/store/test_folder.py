import sqlite3
import subprocess
import sys
from contextlib import closing
from datetime import timedelta
from pathlib import Path
from tempfile import TemporaryDirectory

import pytest

from farm.core.errors import UsageError
from farm.core.events import CaseFinished
from farm.core.selection import Selection
from farm.store import Store, StoreError
from tests.builders import CELL, STARTED, a_result


def begin(folder: Path, days_later: int = 0) -> str:
    with Store(folder, clock=lambda: STARTED + timedelta(days_later)) as store:
        recorder = store.begin(Selection(), [CELL])
        recorder(CaseFinished(a_result()))
    return recorder.run_id


def find(folder: Path, run_id: str | None = None) -> str:
    with Store(folder) as store:
        return store.load(run_id).id


def alter(folder: Path, sql: str) -> None:
    with closing(sqlite3.connect(folder / "runs.sqlite")) as connection:
        connection.executescript(sql)


def test_reading_creates_nothing(tmp_path):
    for folder in (tmp_path, tmp_path / ".farm"):
        with pytest.raises(UsageError, match="No runs are stored"):
            find(folder)
    assert list(tmp_path.iterdir()) == []


def test_ids_of_the_same_second_are_unique_and_sort_in_order(tmp_path):
    ids = [begin(tmp_path) for _ in range(11)] + [begin(tmp_path, days_later=1)]
    assert ids[:2] == ["20250114-031500", "20250114-031500-002"]
    assert ids == sorted(set(ids))


def test_finding_a_run(tmp_path):
    first, second, next_day = begin(tmp_path), begin(tmp_path), begin(tmp_path, days_later=1)

    assert find(tmp_path) == find(tmp_path, "20250115") == next_day
    assert find(tmp_path, first) == first, "a whole id wins, though it starts another"
    with pytest.raises(UsageError, match=f"2 runs start with '20250114': {second}, {first}"):
        find(tmp_path, "20250114")
    with pytest.raises(UsageError, match=f"No run .* starts with '2025%'.*{next_day}"):
        find(tmp_path, "2025%")


def test_the_latest_run_is_the_last_begun_even_if_the_clock_went_back(tmp_path):
    begin(tmp_path)
    assert begin(tmp_path, days_later=-1) == find(tmp_path)


def test_the_folder_hides_itself_from_git(tmp_path):
    folder = tmp_path / "odd ?name#%20" / ".farm"
    assert begin(folder) == find(folder)
    assert (folder / ".gitignore").read_text() == "*\n"


def test_a_folder_with_other_files_hides_only_the_store(tmp_path):
    (tmp_path / "farm.yaml").touch()
    begin(tmp_path)
    assert (tmp_path / ".gitignore").read_text() == "/.gitignore\n/runs.sqlite*\n"


def test_a_gitignore_of_the_users_is_left_alone(tmp_path):
    (tmp_path / ".gitignore").write_text("mine\n")
    begin(tmp_path)
    assert (tmp_path / ".gitignore").read_text() == "mine\n"


@pytest.mark.parametrize("use", [begin, find])
class TestUnusableStore:
    def test_from_a_newer_farm(self, tmp_path, use):
        begin(tmp_path)
        alter(tmp_path, "PRAGMA user_version = 99")
        with pytest.raises(StoreError, match=r"newer farm: its format is 99.*Upgrade farm"):
            use(tmp_path)

    def test_of_another_program(self, tmp_path, use):
        alter(tmp_path, "CREATE TABLE recipes (name)")
        before = (tmp_path / "runs.sqlite").read_bytes()
        with pytest.raises(StoreError, match="another program's database"):
            use(tmp_path)
        assert (tmp_path / "runs.sqlite").read_bytes() == before

    @pytest.mark.parametrize("intact", [0, 4096])
    def test_corrupt(self, tmp_path, use, intact):
        begin(tmp_path)
        file = tmp_path / "runs.sqlite"
        file.write_bytes(file.read_bytes()[:intact].ljust(file.stat().st_size, b"x"))
        with pytest.raises(StoreError, match=r"runs\.sqlite.*Move the file aside"):
            use(tmp_path)


def test_a_state_folder_that_cannot_be_made(tmp_path):
    (tmp_path / "file").touch()
    with pytest.raises(StoreError, match=r"state folder .*Not a directory.*--state"):
        begin(tmp_path / "file" / ".farm")


@pytest.mark.parametrize(
    "use",
    [
        lambda store: store.prune(1),
        lambda store: store.placements(CELL, "bundle"),
        lambda store: store.entries(),
    ],
    ids=["prune", "placements", "entries"],
)
def test_a_state_folder_that_cannot_be_looked_into(tmp_path, use):
    with pytest.raises(StoreError, match=r"state folder .*name too long.*--state"):
        use(Store(tmp_path / ("x" * 300)))


def run_script(script: str, folder: Path, root: Path) -> list[str]:
    """For what a test must not do to its own process: lower a limit, or give up being root."""
    command = [sys.executable, "-c", PRELUDE + script, str(folder)]
    return subprocess.check_output(command, cwd=root, text=True).splitlines()


PRELUDE = """
import os, pathlib, resource, sys
from farm.core.events import CaseFinished
from farm.core.selection import Selection
from farm.store import Store, StoreError
from tests.builders import CELL, a_result

store = Store(pathlib.Path(sys.argv[1]))
"""

FULL_DISK = """
recorder = store.begin(Selection(), [CELL])
recorder(CaseFinished(a_result("before")))
recorder.flush()

limits = resource.getrlimit(resource.RLIMIT_FSIZE)
resource.setrlimit(resource.RLIMIT_FSIZE, (500_000, limits[1]))
recorder(CaseFinished(a_result("large", output="x" * 1_000_000)))
try:
    recorder.flush()
except StoreError as error:
    print(error)
print(*(result.case.name for result in store.load().results))

resource.setrlimit(resource.RLIMIT_FSIZE, limits)
recorder.flush()
print(*(result.case.name for result in store.load().results))
"""


def test_a_full_disk_loses_nothing(tmp_path, pytestconfig):
    message, while_full, afterwards = run_script(FULL_DISK, tmp_path, pytestconfig.rootpath)
    assert "Free some space" in message
    assert (while_full, afterwards) == ("before", "before large")


READ_ONLY = """
if os.getuid() == 0:
    os.setuid(65534)  # Root writes wherever it likes.
print(store.load().id)
try:
    store.begin(Selection(), [CELL])
except StoreError as error:
    print(error)
"""


def test_a_read_only_folder_can_be_reported_but_not_run_in(pytestconfig):
    # Not tmp_path, whose parents are closed to other users.
    with TemporaryDirectory() as name:
        folder = Path(name)
        run_id = begin(folder)
        (folder / "runs.sqlite").chmod(0o444)
        folder.chmod(0o555)
        loaded, message = run_script(READ_ONLY, folder, pytestconfig.rootpath)
    assert loaded == run_id
    assert "a folder that you can read and write" in message
