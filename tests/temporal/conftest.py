import pytest

from farm.server.temporal import Workflows, open_temporal, workflows
from tests.temporal.lab import Lab, Records, serving


@pytest.fixture(scope="session")
def shared_lab(tmp_path_factory):
    folder, records = tmp_path_factory.mktemp("state"), Records()
    with (
        open_temporal(folder, None, print) as temporal,
        Workflows(temporal, records) as running,
        serving(folder, temporal) as url,
    ):
        yield Lab(folder, temporal, url, records, running)


@pytest.fixture
def lab(shared_lab, monkeypatch):
    monkeypatch.setattr(workflows, "SHORTEST_WAIT", 1.0)
    return shared_lab
