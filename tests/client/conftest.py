import pytest

from tests.client.lab import Lab


@pytest.fixture
def lab(project, tmp_path_factory, monkeypatch):
    project.bundle("scripted")
    with Lab(tmp_path_factory.mktemp("lab"), project) as lab:
        monkeypatch.setenv("FARM_TOKEN", lab.secrets["run"])
        yield lab
