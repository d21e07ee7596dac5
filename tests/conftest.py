"""The lab's machines as fixtures, and what keeps every test apart from the user's own set-up."""

import os
import signal
from collections.abc import Generator, Iterator
from contextlib import ExitStack

import pytest
from hypothesis import HealthCheck, settings

from tests.lab import Adbd, Dropbear, Local, Machine, Server, Sshd, Unavailable
from tests.lab.boards import Arm64Board, ArmhfBoard
from tests.lab.docker import Docker, NoEngine
from tests.project import Project

settings.register_profile(
    "seeded",
    derandomize=True,
    deadline=None,
    database=None,
    max_examples=100,
    suppress_health_check=[HealthCheck.too_slow],
)
settings.load_profile("seeded")

# A shell starts a background job with these ignored, which every child here would inherit.
signal.signal(signal.SIGINT, signal.default_int_handler)
signal.signal(signal.SIGQUIT, signal.SIG_DFL)


def _skip_if_unavailable() -> Generator[None, None, None]:
    try:
        return (yield)
    except Unavailable as missing:
        if os.environ.get("CI") == "true":
            raise
        pytest.skip(str(missing))


@pytest.hookimpl(wrapper=True)
def pytest_runtest_setup() -> Generator[None, None, None]:
    return (yield from _skip_if_unavailable())


@pytest.hookimpl(wrapper=True)
def pytest_runtest_call() -> Generator[None, None, None]:
    return (yield from _skip_if_unavailable())


@pytest.fixture(autouse=True, scope="session")
def _without_user_settings() -> Iterator[None]:
    # FARM_CACHE stays: the runtimes in it are too big to fetch for each run.
    with pytest.MonkeyPatch.context() as patch:
        # Without bytecode, each `farm` that a test starts takes a second longer.
        for name in (
            *("FARM_CONFIG", "FARM_STATE", "FARM_SERVER", "FARM_TOKEN", "FARM_CA_FILE"),
            *("SSH_AUTH_SOCK", "PYTHONDONTWRITEBYTECODE"),
        ):
            patch.delenv(name, raising=False)
        yield


@pytest.fixture(scope="session")
def local() -> Iterator[Local]:
    with Local() as machine:
        yield machine


@pytest.fixture(scope="session")
def sshd() -> Iterator[Sshd]:
    with Sshd() as server:
        yield server


@pytest.fixture(scope="session")
def dropbear() -> Iterator[Dropbear]:
    with Dropbear() as server:
        yield server


@pytest.fixture(scope="session")
def adbd() -> Iterator[Adbd]:
    with Adbd() as server:
        yield server


@pytest.fixture(scope="session")
def docker() -> Iterator[Docker]:
    with ExitStack() as cleanup:
        try:
            engine = cleanup.enter_context(Docker())
        except NoEngine as reason:
            pytest.skip(str(reason))
        cleanup.enter_context(pytest.MonkeyPatch.context()).setenv("DOCKER_HOST", engine.address)
        yield engine


@pytest.fixture(scope="session")
def arm64_board() -> Iterator[Arm64Board]:
    with Arm64Board() as board:
        yield board


@pytest.fixture(scope="session")
def armhf_board() -> Iterator[ArmhfBoard]:
    with ArmhfBoard() as board:
        yield board


@pytest.fixture(scope="session", params=["local", "sshd", "dropbear", "adbd"])
def machine(request: pytest.FixtureRequest) -> Machine:
    """Each kind of machine in turn. Other tests use it too, so leave it running."""
    return request.getfixturevalue(request.param)


@pytest.fixture(params=[Sshd, Dropbear, Adbd], ids=["sshd", "dropbear", "adbd"])
def own_machine(request: pytest.FixtureRequest) -> Iterator[Server]:
    """Each kind of server in turn, for this test alone to freeze, cut or kill."""
    with request.param() as server:
        yield server


@pytest.fixture
def project(tmp_path) -> Project:
    return Project(tmp_path)
