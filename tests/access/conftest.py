import pytest

from tests.access.served import serving


@pytest.fixture(scope="session")
def served(tmp_path_factory):
    with serving(tmp_path_factory.mktemp("state")) as made:
        yield made
