"""Where `ssh` logs in without a prompt farm does too, and a login that runs nothing is named."""

import os
import signal
import subprocess
import tempfile
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager, suppress
from pathlib import Path

import pytest
from msgspec.structs import replace

from farm.targets import connect
from farm.targets.shell import Shell
from tests.lab import Dropbear, Sshd
from tests.lab.daemon import LOOPBACK, reserved_port
from tests.lab.host import run
from tests.lab.ssh import USER, new_key
from tests.project import eventually, target
from tests.targets.drivers import spec_of
from tests.targets.test_ssh import BOARD, fault, host, login_home, untrusted_entries

pytestmark = pytest.mark.usefixtures("home")
both_routes = pytest.mark.parametrize("pkcs8", [False, True], ids=["paramiko", "ssh"])


@pytest.fixture
def config(home):
    return home / ".ssh/config"


@pytest.fixture
def server():
    with Sshd() as server:
        yield server


@pytest.fixture(scope="module")
def gate():
    """A jump host that paramiko cannot log in to."""
    with Sshd(pkcs8=True) as server:
        yield server


def known(alias, server, *first):
    return host(alias, server, *first, f"UserKnownHostsFile {server.known_hosts}")


@contextmanager
def agent_with(socket, *keys):
    with subprocess.Popen(["ssh-agent", "-D", "-a", socket], stdout=subprocess.PIPE) as agent:
        try:
            agent.stdout.readline()
            run("ssh-add", *keys, env=os.environ | {"SSH_AUTH_SOCK": str(socket)})
            yield str(socket)
        finally:
            agent.kill()


def processes_naming(text):
    found = []
    for file in Path("/proc").glob("[0-9]*/cmdline"):
        with suppress(OSError):
            if os.fsencode(text) in file.read_bytes():
                found.append(file.parent.name)
    return found


@pytest.mark.parametrize("kind", [Sshd, Dropbear])
def test_an_empty_password(kind):
    with kind(password="") as server:
        if kind is Sshd:
            server.restart_with(
                "AuthenticationMethods any", "PermitEmptyPasswords yes", "PermitRootLogin yes"
            )
        assert login_home(replace(spec_of(server), identity_file=None)) == str(server.home)


def test_identities_only_with_a_full_agent(server, config, home, monkeypatch):
    server.restart_with("MaxAuthTries 3")
    others = [home / f"other-{number}" for number in range(4)]
    for key in others:
        new_key(key)
    with agent_with(home / "agent", *others, server.identity_file) as socket:
        monkeypatch.setenv("SSH_AUTH_SOCK", socket)
        run("ssh-keygen", "-p", "-a1", "-N", "secret", "-f", server.identity_file)
        config.write_text(known("board", server, "IdentitiesOnly yes"))
        assert login_home(BOARD) == str(server.home)


def test_identity_agent(sshd, config, home):
    with agent_with(home / "agent", sshd.identity_file) as socket:
        config.write_text(f"IdentityAgent {socket}\n")
        assert login_home(replace(spec_of(sshd), identity_file=None)) == str(sshd.home)


def test_certificate_file(server, config, home):
    new_key(home / "authority")
    new_key(home / "key")
    run("ssh-keygen", "-s", home / "authority", "-I", "me", "-n", USER, home / "key.pub")
    config.write_text(f"CertificateFile {(home / 'key-cert.pub').rename(home / 'signed')}\n")
    server.restart_with(f"TrustedUserCAKeys {home}/authority.pub")
    assert login_home(replace(spec_of(server), identity_file=home / "key")) == str(server.home)


def test_a_host_certificate(server, home):
    key = server.folder / "host_key"
    authority = new_key(home / "authority")
    run("ssh-keygen", "-s", home / "authority", "-I", "it", "-h", "-n", LOOPBACK, f"{key}.pub")
    server.restart_with(f"HostCertificate {key}-cert.pub")
    server.known_hosts.write_text(f"@cert-authority * {new_key(home / 'stranger')}")
    assert fault(spec_of(server))[0] == "host-key-unknown"
    server.known_hosts.write_text(f"@cert-authority * {authority}")
    assert login_home(spec_of(server)) == str(server.home)


def test_a_server_with_only_ssh_rsa(server, config, home):
    """As the dropbear of Yocto dunfell."""
    server.known_hosts.write_text("* " + new_key(home / "host", "-t", "rsa", "-b", "2048"))
    user_key = new_key(home / "key", "-t", "rsa", "-b", "2048")
    (server.home / ".ssh/authorized_keys").write_text(user_key)
    server.restart_with(
        f"HostKey {home}/host", "HostKeyAlgorithms ssh-rsa", "PubkeyAcceptedKeyTypes ssh-rsa"
    )
    spec = replace(spec_of(server), identity_file=home / "key")
    cause, message = fault(spec)
    assert cause == "ssh-config" and "HostKeyAlgorithms +ssh-rsa" in message
    # Unlike that dropbear, sshd announces rsa-sha2 even where it refuses it, so `+` would not do.
    config.write_text("HostKeyAlgorithms +ssh-rsa\nPubkeyAcceptedKeyTypes ssh-rsa\n")
    assert login_home(spec) == str(server.home)


@pytest.mark.parametrize("doubted", ["board", "gate"])
@untrusted_entries
def test_ssh_checks_keys_whatever_its_config_says(
    config, gate, by_host_ssh, doubted, entries, cause, remedy
):
    config.write_text(
        "StrictHostKeyChecking no\nNoHostAuthenticationForLocalhost yes\n"
        + host("board", by_host_ssh, "ProxyJump gate")
        + host("gate", gate)
    )
    bad, good = (by_host_ssh, gate) if doubted == "board" else (gate, by_host_ssh)
    line, trusted = bad.known_hosts.read_text(), good.known_hosts.read_text()
    known_hosts = config.with_name("known_hosts")
    known_hosts.write_text(trusted + line)
    assert login_home(BOARD) == str(by_host_ssh.home)

    name, key = line.strip().split(" ", 1)
    text = trusted + entries.format(name=name, key=key, other=trusted.split(" ", 1)[1]) + "\n"
    known_hosts.write_text(text)
    found, message = fault(BOARD)
    assert found == cause
    assert remedy in message and f"host key of {LOOPBACK}:{bad.port}" in message
    assert known_hosts.read_text() == text


@pytest.mark.parametrize("file", ["/dev/null", "none"])
def test_a_config_that_keeps_no_host_keys(config, sshd, file):
    config.write_text(host("board", sshd, "StrictHostKeyChecking no", f"UserKnownHostsFile {file}"))
    cause, message = fault(BOARD)
    assert cause == "host-key-unknown" and "Name a file" in message


@pytest.mark.parametrize(
    "setting", ["RevokedHostKeys {keys}", "KnownHostsCommand /bin/cat {hosts}"]
)
def test_a_key_that_is_revoked_outside_known_hosts(config, home, sshd, setting):
    line = sshd.known_hosts.read_text()
    (home / "keys").write_text(line.split(" ", 1)[1])
    (home / "hosts").write_text(f"@revoked {line}")
    setting = setting.format(keys=home / "keys", hosts=home / "hosts")
    config.write_text(known("board", sshd, setting))
    cause, message = fault(BOARD)
    assert cause == "host-key-changed" and "revoked" in message


def test_host_keys_that_come_only_from_a_command(config, sshd):
    command = f"KnownHostsCommand /bin/cat {sshd.known_hosts}"
    config.write_text(host("board", sshd, command, "UserKnownHostsFile none"))
    assert login_home(BOARD) == str(sshd.home)


def test_a_key_in_the_home_of_a_user_who_does_not_exist(config, sshd):
    config.write_text(known("board", sshd, "IdentityFile ~no-such-user/key"))
    assert login_home(BOARD) == str(sshd.home)


def test_the_user_s_settings_and_odd_paths_do_not_get_in_the_way(
    config, home, gate, by_host_ssh, monkeypatch
):
    odd = home / f"100% o'dd \"{'long' * 25}"
    odd.mkdir()
    monkeypatch.setattr(tempfile, "tempdir", str(odd))
    (odd / "key").symlink_to(by_host_ssh.identity_file)
    (odd / "known").symlink_to(by_host_ssh.known_hosts)
    with reserved_port() as port:
        settings = [
            *("ControlMaster auto", f"ControlPath {home}/shared-%p", "ControlPersist 60"),
            *("RequestTTY force", "RemoteCommand tmux", "LogLevel DEBUG3", "VisualHostKey yes"),
            *("ForkAfterAuthentication yes", "StdinNull yes", "SessionType none"),
            *("PermitLocalCommand yes", f"LocalCommand touch {home}/shared-local"),
            *(f"RemoteForward {port} {LOOPBACK}:{port}", "ExitOnForwardFailure yes"),
            f"LocalForward {home}/shared-forward {LOOPBACK}:{port}",
        ]
        hosts = [known("board", by_host_ssh, "ProxyJump gate,gate"), known("gate", gate)]
        config.write_text("\n".join(settings + hosts))
        spec = replace(BOARD, identity_file=odd / "key", known_hosts=odd / "known")
        assert login_home(spec) == str(by_host_ssh.home)
    assert not list(home.glob("shared-*"))


@pytest.mark.parametrize("wanted", ["passphrase", "password after the key"])
def test_nothing_prompts(server, home, monkeypatch, capfd, wanted):
    if wanted == "passphrase":
        run("ssh-keygen", "-p", "-a1", "-N", "secret", "-f", server.identity_file)
    else:
        methods = "AuthenticationMethods publickey,keyboard-interactive"
        server.restart_with("UsePAM yes", "PermitRootLogin yes", methods)
    askpass = home / "askpass"
    askpass.write_text("#!/bin/sh\necho secret\n")
    askpass.chmod(0o755)
    monkeypatch.setenv("SSH_ASKPASS", str(askpass))
    monkeypatch.setenv("SSH_ASKPASS_REQUIRE", "force")
    cause, message = fault(spec_of(server))
    assert cause == "auth-failed" and "Permission denied" in message
    assert capfd.readouterr() == ("", "")


def test_a_second_login_goes_straight_to_ssh_and_its_shells_share_it():
    with Sshd(pkcs8=True) as server:
        login_home(spec_of(server))
        server.restart_with("LogLevel VERBOSE")
        with closing(connect(spec_of(server))) as device:
            for _ in range(3):
                assert Shell(device).run("echo here").text == "here"
        assert (server.folder / "sshd.log").read_text().count("Connection from") == 1


def test_many_targets_on_one_dropbear(by_host_ssh):
    with ThreadPoolExecutor(10) as pool:
        homes = set(pool.map(login_home, [spec_of(by_host_ssh)] * 10))
    assert homes == {str(by_host_ssh.home)}


@both_routes
@pytest.mark.parametrize(
    ("shell", "setting", "words"),
    [
        ("/usr/sbin/nologin", "", "This account is currently not available"),
        ("/bin/false", "", "ended at once"),
        ("/bin/sh", "ForceCommand internal-sftp", "sftp connections only"),
        ("/bin/sh", "MaxSessions 0", "refused a session"),
        ("/bin/sh", "UsePAM yes", "Password change required"),
        ("/bin/sh", "ForceCommand cat", "No shell answered in 3 s"),
    ],
    ids=["nologin", "false", "sftp", "refused", "expired", "no-shell"],
)
def test_a_login_that_runs_nothing(pkcs8, shell, setting, words):
    with Sshd(pkcs8=pkcs8, password="x") as server:
        passwd = server.folder / "passwd"
        passwd.write_text(passwd.read_text().replace("/bin/sh", shell))
        changed = 0 if "PAM" in setting else 19000
        (server.folder / "shadow").write_text(f"{USER}:*:{changed}:0:99999:7:::\n")
        server.restart_with(setting)
        cause, message = fault(spec_of(server), timeout=3 if "3 s" in words else 20)
    assert cause == "login-no-shell"
    assert words in message


@both_routes
@pytest.mark.parametrize("signal_name", ["KILL", "STOP"])
def test_a_server_that_goes_just_after_the_login_is_lost(pkcs8, signal_name):
    with Sshd(pkcs8=pkcs8) as server:
        server.restart_with(f"ForceCommand kill -{signal_name} $PPID")
        assert fault(spec_of(server), timeout=3)[0] == "device-lost"


def test_a_login_that_runs_nothing_is_one_problem_and_no_loss(project, server):
    server.restart_with("ForceCommand echo Ask the admin.")
    project.bundle("scripted")
    project.configure({"board": target(server, recover="touch recovered")})
    finished = project.run()
    [problem] = finished.report["problems"]
    assert (finished.status, problem["cause"], problem["blame"]) == (3, "login-no-shell", "device")
    assert "Ask the admin." in problem["message"]
    assert not (project.folder / "recovered").exists()


def test_a_run_and_the_other_commands(project, config, gate, by_host_ssh, adbd):
    config.write_text(known("board", by_host_ssh) + known("gate", gate))
    assert project.farm("init", "--ssh", "board").status == 0
    project.bundle("scripted")
    env = {"FAIL_AT": "two", "CRASH_AT": "four", "HANG_AT": "five"}
    targets = {"board": target(by_host_ssh, env=env), "phone": target(adbd, via="gate", env=env)}
    project.configure(targets, timeout="3s")
    finished = project.run("--backend", "CpuRef")
    expected = {"one": "passed", "two": "failed", "four": "crashed", "five": "timeout"}
    for name in targets:
        found = {
            each["name"]: each["outcome"] for each in finished.results if each["target"] == name
        }
        assert found == expected
    assert project.farm("exec", "board", "ls").stdout == "delegate\n"
    with project.start("shell", "board") as shell:
        assert shell.wait() == 0, shell.stderr.read()


@pytest.mark.parametrize(("ending", "frozen"), [(signal.SIGINT, False), (signal.SIGKILL, True)])
def test_no_ssh_outlives_farm(project, monkeypatch, ending, frozen):
    project.bundle("scripted")
    with Sshd(pkcs8=True) as server, tempfile.TemporaryDirectory(dir="/tmp") as scratch:
        monkeypatch.setenv("TMPDIR", scratch)
        pid_file = project.folder / "pid"
        env = {"HANG_AT": "one", "PID_FILE": str(pid_file)}
        project.configure({"board": target(server, env=env)})
        with project.start("run") as farm:
            eventually(pid_file.exists)
            assert processes_naming(scratch) and list(Path(scratch).glob("farm-ssh-*/master"))
            if frozen:
                server.freeze()
            farm.send_signal(ending)
            farm.communicate()
        eventually(lambda: not processes_naming(scratch))
        assert not list(Path(scratch).glob("farm-ssh-*"))
