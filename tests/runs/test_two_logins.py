"""Two logins on one board, each with its default workdir."""

import json
import time
from contextlib import ExitStack, closing
from tempfile import TemporaryDirectory

import pytest

from farm.core.errors import DeviceFault
from farm.targets.leases import Holder, Lease
from farm.targets.shell import Shell
from tests.lab import Dropbear, Sshd
from tests.project import target
from tests.targets.drivers import device_of


class Login:
    """A server that lets in `user`, and has `var_tmp` for its /var/tmp."""

    def __init__(self, user, var_tmp):
        super().__init__()
        self.user, self.var_tmp = user, var_tmp

    @property
    def settings(self):
        return super().settings | {"user": self.user}

    def _add_user(self, shell):
        mounts = super()._add_user(shell)
        passwd = self.folder / "passwd"
        passwd.write_text(passwd.read_text().replace("farm:", f"{self.user}:", 1))
        return [*mounts, ["mount", "--bind", self.var_tmp, "/var/tmp"]]


class SshdLogin(Login, Sshd):
    pass


class DropbearLogin(Login, Dropbear):
    pass


@pytest.fixture
def logins():
    with ExitStack() as stack:
        var_tmp = stack.enter_context(TemporaryDirectory())
        kinds = {"ci": SshdLogin, "pi": DropbearLogin}
        yield [stack.enter_context(kind(user, var_tmp)) for user, kind in kinds.items()]


def by_default(login):
    return {key: value for key, value in target(login).items() if key != "workdir"}


def take(lease):
    return lease.acquire(0, lambda holder, seconds: time.sleep(0.01))


def test_they_exclude_each_other_and_see_the_same_marks(project, logins):
    ci, pi = logins
    project.bundle("scripted")
    own = target(pi, workdir="/var/tmp/own")
    project.configure({"ci": by_default(ci), "pi": by_default(pi), "own": own})

    with project.start("exec", "ci", "--", "sh", "-c", "pwd; exec sleep 300") as first:
        try:
            assert first.stdout.readline().startswith("/var/tmp/farm-ci/")
            second = project.run("--target", "pi", "--wait", "0")
            assert (second.status, second.causes) == (3, ["device-busy"])
            assert project.farm("exec", "own", "--wait", "0", "--", "true").status == 0
        finally:
            first.terminate()

    project.farm("reserve", "pi")
    seen = json.loads(project.farm("devices", "--format", "json").stdout)["devices"]
    assert [each["state"] for each in seen] == ["reserved", "reserved", "free"]
    assert project.run("--target", "ci", "--state", "other").causes == ["device-reserved"]

    both = project.run("--target", "ci,pi", "--case", "one", "--wait", "0")
    assert (both.status, {each["target"] for each in both.results}) == (0, {"ci", "pi"})


@pytest.mark.parametrize("older_comes_first", [True, False])
def test_a_controller_that_knows_only_the_workdir_s_lease_is_still_a_rival(
    dropbear, older_comes_first
):
    workdir, shared = dropbear.new_workdir(), dropbear.new_workdir()
    with closing(device_of(dropbear)) as device, Shell(device) as shell:
        older = Lease(shell, workdir, Holder("older"))
        newer = Lease(shell, workdir, Holder("newer"), shared)
        first, second = (older, newer) if older_comes_first else (newer, older)
        take(first)
        with pytest.raises(DeviceFault, match="is in use by"):
            second.acquire(0, lambda holder, seconds: first.renew())
        first.release(20)
        assert take(second) is None


def test_the_shared_lease_costs_no_round_trip(local):
    def scripts_sent(shared):
        sent = []
        with closing(device_of(local)) as device, Shell(device) as shell:
            run = shell.run
            shell.run = lambda script, *rest: sent.append(script) or run(script, *rest)
            take(Lease(shell, local.new_workdir(), Holder("counted"), shared))
        return len(sent)

    assert scripts_sent(None) == scripts_sent(local.new_workdir()) == 2


def test_a_symlink_in_place_of_the_shared_folder_is_not_followed(local, tmp_path):
    shared = local.new_workdir()
    local.host_path(shared).symlink_to(tmp_path)
    with closing(device_of(local)) as device, Shell(device) as shell:
        lease = Lease(shell, local.new_workdir(), Holder("careful"), shared)
        with pytest.raises(DeviceFault, match="is a symlink"):
            take(lease)
    assert not list(tmp_path.iterdir())
