import pytest

from farm.lab.packing import pack
from tests.hub.served import Lab
from tests.orders.hosts import far_target, request_of
from tests.project import Project


@pytest.fixture(scope="module")
def packed(tmp_path_factory):
    """The target `left` is worker a's, and `right` is b's. Each has a bundle of its own."""
    project = Project(tmp_path_factory.mktemp("client"))
    targets = {}
    for name, worker in (("left", "a"), ("right", "b")):
        (project.folder / name).mkdir()
        (project.folder / name / "tests").write_text(name)
        targets[name] = far_target(worker=worker, bundle={"path": name, "tests": ["tests"]})
    project.configure(targets)
    return pack(request_of(project))


@pytest.fixture(scope="module")
def lab(tmp_path_factory):
    with Lab(tmp_path_factory.mktemp("state")).in_thread() as lab:
        yield lab
