import pytest

from tests.orders.hosts import Worker


@pytest.fixture
def worker(tmp_path_factory):
    return Worker(tmp_path_factory.mktemp("worker"))


@pytest.fixture
def cache(tmp_path_factory, monkeypatch):
    """An empty one, for a test that needs no runtime."""
    folder = tmp_path_factory.mktemp("cache")
    monkeypatch.setenv("FARM_CACHE", str(folder))
    return folder
