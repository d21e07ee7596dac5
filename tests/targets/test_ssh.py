"""Finding a board as the user's own `ssh` would, and saying what to do when that fails."""

import shlex
import shutil
import subprocess
from contextlib import ExitStack, closing

import pytest
from msgspec.structs import replace

from farm.config import SshSpec
from farm.core.errors import DeviceFault
from farm.targets import connect
from farm.targets.shell import Shell
from tests.lab import Sshd
from tests.lab.daemon import LOOPBACK, reserved_port
from tests.lab.ssh import USER
from tests.targets.drivers import spec_of

BOARD = SshSpec(name="board", host="board")

pytestmark = pytest.mark.usefixtures("home")
untrusted_entries = pytest.mark.parametrize(
    ("entries", "cause", "remedy"),
    [
        ("", "host-key-unknown", "accept the key"),
        ("{name} {other}", "host-key-changed", "ssh-keygen -R"),
        ("{name} {key}\n@revoked * {key}", "host-key-changed", "revoked"),
    ],
    ids=["unknown", "changed", "revoked"],
)


def login_home(spec):
    with closing(connect(spec)) as device, Shell(device) as shell:
        return shell.run("echo $HOME").text


def fault(spec, timeout=20):
    with closing(connect(spec)) as device, pytest.raises(DeviceFault) as caught:
        device.open(timeout).receive(timeout)
    return caught.value.cause, str(caught.value)


def host(alias, server, *first):
    lines = [*first, f"HostName {LOOPBACK}", f"Port {server.port}", f"User {USER}"]
    return "\n".join([f"Host {alias}", *lines, f"IdentityFile {server.identity_file}", ""])


@pytest.fixture
def known_hosts(home, sshd, dropbear):
    file = home / ".ssh/known_hosts"
    file.write_text(sshd.known_hosts.read_text() + dropbear.known_hosts.read_text())
    return file


@pytest.fixture
def config(home, known_hosts):
    return home / ".ssh/config"


def test_an_alias_in_an_included_file(config, sshd):
    config.write_text("Include lab.conf\n")
    config.with_name("lab.conf").write_text(host("board", sshd))
    assert login_home(BOARD) == str(sshd.home)


def test_the_target_wins_over_ssh_config(config, sshd, dropbear):
    config.write_text(host("board", sshd, "User other"))
    assert login_home(replace(spec_of(dropbear), host="board")) == str(dropbear.home)


@pytest.mark.parametrize("jumps", ["gate", "gate,gate"])
def test_jump_hosts(config, sshd, dropbear, jumps):
    config.write_text(host("board", dropbear, f"ProxyJump {jumps}") + host("gate", sshd))
    assert login_home(BOARD) == str(dropbear.home)


def test_proxy_jump_none(config, sshd):
    config.write_text(host("board", sshd, "ProxyJump none") + "Host *\nProxyJump 127.0.0.1:1\n")
    assert login_home(BOARD) == str(sshd.home)


def test_proxy_command(config, sshd, home):
    relay = f"echo %r > {home}/used; exec busybox nc %h %p"
    config.write_text(host("board", sshd, f"ProxyCommand sh -c {shlex.quote(relay)}"))
    assert login_home(BOARD) == str(sshd.home)
    assert (home / "used").read_text() == f"{USER}\n"


def test_a_proxy_command_that_fails(config, sshd):
    config.write_text(host("board", sshd, "ProxyCommand sh -c 'echo no pow\\er >&2'"))
    cause, message = fault(BOARD)
    assert cause == "unreachable"
    assert "ProxyCommand" in message and "no power" in message


def test_a_target_s_own_ssh_config_can_give_a_slow_proxy_time(config, sshd, home):
    config.write_text("Nonsense yes\n")
    spec = replace(BOARD, ssh_config=home / "own config")
    assert fault(spec)[0] == "ssh-config"
    slow = "ProxyCommand sh -c 'sleep 3; exec busybox nc %h %p'"
    spec.ssh_config.write_text(host("board", sshd, slow, "ConnectTimeout 60"))
    with closing(connect(spec)) as device:
        device.open(2.5)


@pytest.mark.parametrize("line", ["Nonsense yes", "ProxyJump gate"])
def test_a_broken_ssh_config(config, sshd, line):
    config.write_text(host("board", sshd, line) + host("gate", sshd, "ProxyJump board"))
    cause, message = fault(BOARD)
    assert cause == "ssh-config"
    assert ".ssh/config" in message


def test_a_key_in_the_agent(sshd, home, monkeypatch):
    spec = replace(spec_of(sshd), identity_file=None)
    assert fault(spec)[0] == "auth-failed"
    monkeypatch.setenv("SSH_AUTH_SOCK", str(home / "agent"))
    with subprocess.Popen(
        ["ssh-agent", "-D", "-a", home / "agent"], stdout=subprocess.PIPE
    ) as agent:
        try:
            agent.stdout.readline()
            subprocess.run(["ssh-add", "-q", sshd.identity_file], check=True)
            assert login_home(spec) == str(sshd.home)
        finally:
            agent.kill()


def test_hashed_known_hosts(known_hosts, sshd):
    subprocess.run(["ssh-keygen", "-H", "-f", known_hosts], check=True, capture_output=True)
    assert LOOPBACK not in known_hosts.read_text()
    assert login_home(replace(spec_of(sshd), known_hosts=None)) == str(sshd.home)


@pytest.mark.parametrize("doubted", ["board", "gate"])
@untrusted_entries
def test_an_untrusted_key(config, known_hosts, sshd, dropbear, doubted, entries, cause, remedy):
    config.write_text(host("board", dropbear, "ProxyJump gate") + host("gate", sshd))
    bad, good = (dropbear, sshd) if doubted == "board" else (sshd, dropbear)
    name, key = bad.known_hosts.read_text().strip().split(" ", 1)
    trusted = good.known_hosts.read_text()
    text = trusted + entries.format(name=name, key=key, other=trusted.split(" ", 1)[1]) + "\n"
    known_hosts.write_text(text)
    found, message = fault(BOARD)
    assert found == cause
    assert remedy in message
    assert f"host key of {LOOPBACK}:{bad.port}" in message
    assert known_hosts.read_text() == text


def test_an_ipv6_address_is_set_apart_from_its_port():
    with reserved_port() as port:
        _, message = fault(replace(BOARD, host=f"::ffff:{LOOPBACK}", port=port))
    assert message.startswith(f"Cannot reach [::ffff:{LOOPBACK}]:{port}: ")


@pytest.mark.parametrize("machine", ["sshd", "dropbear"], indirect=True)
@pytest.mark.parametrize("wrong", ["user", "key", "junk", "passphrase", "missing"])
def test_a_refused_login(machine, home, wrong):
    key = home / "key"
    if wrong == "user":
        shutil.copy(machine.identity_file, key)
    elif wrong == "junk":
        key.write_text("no key")
    elif wrong != "missing":
        phrase = "secret" if wrong == "passphrase" else ""
        subprocess.run(["ssh-keygen", "-q", "-t", "ed25519", "-N", phrase, "-f", key], check=True)
    user = "stranger" if wrong == "user" else USER
    cause, message = fault(replace(spec_of(machine), user=user, identity_file=key))
    assert cause == "auth-failed"
    assert "`identity_file`" in message


@pytest.mark.parametrize("jump", ["none", "gate"])
def test_a_dead_port(config, sshd, jump):
    with reserved_port() as port:
        lines = host("board", sshd, f"Port {port}", f"ProxyJump {jump}")
        config.write_text(lines + host("gate", sshd))
        cause, message = fault(BOARD)
    assert cause == "unreachable"
    assert f"Cannot reach {LOOPBACK}:{port}" in message
    assert "`host` and `port`" in message


def test_a_server_that_is_frozen_at_connect():
    with Sshd() as server:
        server.freeze()
        cause, message = fault(spec_of(server), timeout=0.5)
    assert cause == "unreachable"
    assert "no SSH server answered" in message


@pytest.mark.parametrize("pkcs8", [False, True])
def test_a_server_that_allows_few_sessions(pkcs8):
    with Sshd(pkcs8=pkcs8) as server, ExitStack() as stack:
        server.restart_with("MaxSessions 2")
        device = stack.enter_context(closing(connect(spec_of(server))))
        jobs = [stack.enter_context(Shell(device)).start("sleep 300") for _ in range(5)]
        for job in jobs:
            job.stop()
            assert (list(job.read_to_end(30)), job.status) == ([], 137)


def test_no_ssh_program(sshd, home, monkeypatch):
    monkeypatch.setenv("PATH", str(home))
    cause, message = fault(spec_of(sshd))
    assert cause == "tool-missing"
    assert "Install OpenSSH" in message
