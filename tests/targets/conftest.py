from contextlib import closing

import pytest

from farm.targets.shell import Shell
from tests.lab import Dropbear
from tests.targets.drivers import device_of

IN_DOCKER = pytest.param("docker", marks=pytest.mark.xdist_group("docker"))


@pytest.fixture(scope="session")
def by_host_ssh():
    """A board that paramiko cannot log in to."""
    with Dropbear(pkcs8=True) as server:
        yield server


@pytest.fixture(
    scope="session", params=["local", "sshd", "dropbear", "by_host_ssh", "adbd", IN_DOCKER]
)
def machine(request):
    return request.getfixturevalue(request.param)


@pytest.fixture
def home(tmp_path_factory, monkeypatch):
    """An empty $HOME, so that the developer's own ~/.ssh/config has no say."""
    folder = tmp_path_factory.mktemp("home")
    (folder / ".ssh").mkdir()
    monkeypatch.setenv("HOME", str(folder))
    return folder


@pytest.fixture
def device(machine, home):
    with closing(device_of(machine)) as device:
        yield device


@pytest.fixture
def shell(device):
    with Shell(device) as shell:
        yield shell
