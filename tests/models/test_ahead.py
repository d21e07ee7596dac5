"""A device that is given up while it runs ahead ends the batch with that fault, and no other."""

from contextlib import closing

import pytest
from msgspec.structs import replace

from farm.config import LocalSpec
from farm.core.errors import DeviceFault
from farm.models.running.ahead import Order, run_ahead
from farm.targets.leases import Holder
from farm.targets.session import Session
from farm.targets.shell import Shell
from tests.models.executors import local_executor
from tests.models.test_executor import adding


@pytest.fixture
def given_up_after_its_last_run(tmp_path):
    """As when another slot finds that the device takes no more logins."""
    spec = LocalSpec(name="desktop", workdir=str(tmp_path / "work"))
    with (
        closing(Session(spec, Holder("a test"), "one")) as session,
        Shell(session) as shell,
        local_executor(tmp_path) as executor,
    ):
        session.begin(0, print, None, lambda: True, again=False)
        runs = run_ahead([Order(replace(executor, shell=shell), adding(1), False)], print)
        assert next(runs).outputs[0].tolist() == [2, 3]
        session.lose(DeviceFault("unreachable", "It refused a login."))
        yield runs


def test_nothing_more_comes_than_was_ordered(given_up_after_its_last_run):
    with pytest.raises(DeviceFault, match="refused a login"):
        next(given_up_after_its_last_run)


def test_its_caller_can_leave(given_up_after_its_last_run):
    with pytest.raises(DeviceFault, match="refused a login"):
        given_up_after_its_last_run.close()
