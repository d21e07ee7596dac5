from contextlib import closing

import pytest

from farm.worker import reporting, shares
from tests.worker.lab import Lab


@pytest.fixture
def lab(project, monkeypatch):
    monkeypatch.setenv("FARM_CACHE", str(project.folder / "cache"))
    for module in (reporting, shares):
        monkeypatch.setattr(module, "SECONDS_BETWEEN_TRIES", 0.05)
    with closing(Lab(project)) as lab:
        yield lab
