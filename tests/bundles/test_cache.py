import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest

from farm.bundles.cache import cached_folder, user_cache
from farm.core.errors import UsageError


@pytest.fixture(autouse=True)
def cache(tmp_path, monkeypatch):
    monkeypatch.setenv("FARM_CACHE", str(tmp_path / "cache"))
    return tmp_path / "cache"


def test_the_cache_is_farm_cache_or_else_the_usual_place(cache, tmp_path, monkeypatch):
    assert user_cache() == cache
    monkeypatch.delenv("FARM_CACHE")
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    assert user_cache() == tmp_path / "farm"


def test_threads_share_one_filling(cache):
    fillings = []

    def fill(folder):
        assert not (cache / "a/b").exists()
        fillings.append(folder)
        (folder / "file").write_text("whole")

    def read(_):
        return (cached_folder("a/b", fill) / "file").read_text()

    with ThreadPoolExecutor(8) as pool:
        assert set(pool.map(read, range(8))) == {"whole"}
    assert len(fillings) == 1


def in_a_process(fill: str) -> subprocess.Popen:
    script = f"import os; from farm.bundles.cache import *; cached_folder('key', lambda f: {fill})"
    return subprocess.Popen([sys.executable, "-c", script], stdout=subprocess.PIPE, text=True)


def test_processes_share_one_filling():
    processes = [in_a_process("print('filled')") for _ in range(3)]
    assert "".join(process.communicate(timeout=120)[0] for process in processes) == "filled\n"


def test_what_a_killed_process_left_is_never_used():
    process = in_a_process("[(f / 'half').touch(), os._exit(9)]")
    process.communicate(timeout=120)
    assert process.returncode == 9
    folder = cached_folder("key", lambda folder: (folder / "whole").touch())
    assert [path.name for path in folder.iterdir()] == ["whole"]


def test_a_failed_filling_leaves_nothing(cache):
    def fill(folder):
        (folder / "half").touch()
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        cached_folder("key", fill)
    assert [path for path in cache.iterdir() if path.is_dir()] == []


@pytest.mark.parametrize("key", ["", ".", "../outside", "/outside"])
def test_a_key_stays_inside_the_cache(key):
    with pytest.raises(ValueError, match="inside the cache"):
        cached_folder(key, print)


def test_an_unusable_cache_says_what_to_do(cache):
    cache.touch()
    with pytest.raises(UsageError, match="Set FARM_CACHE"):
        cached_folder("key", print)
