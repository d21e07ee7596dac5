"""Two boards: a full Linux with OpenSSH, and a minimal one with dropbear and busybox."""

import os
import shlex
from contextlib import ExitStack
from pathlib import Path

from tests.lab import debian
from tests.lab.daemon import LOOPBACK
from tests.lab.host import Command, program, run, with_private_mounts
from tests.lab.machine import Server

USER = "farm"
_OPENSSH_HELPERS = "usr/lib/openssh"


class SshServer(Server):
    """Lets in one user with one key. That user has this process's uid and an empty home."""

    def __init__(self, *, pkcs8: bool = False, password: str = "*") -> None:
        """Only `ssh` can read a `pkcs8` key. `password` is the account's field in /etc/passwd."""
        self._key_options = ("-t", "ecdsa", "-m", "PKCS8") if pkcs8 else ()
        self._password = password

    @property
    def home(self) -> Path:
        return self.folder / "home"

    @property
    def identity_file(self) -> Path:
        return self.folder / "identity"

    @property
    def known_hosts(self) -> Path:
        return self.folder / "known_hosts"

    @property
    def settings(self) -> dict[str, str | int]:
        return {
            "transport": "ssh",
            "host": LOOPBACK,
            "port": self.port,
            "user": USER,
            "identity_file": str(self.identity_file),
            "known_hosts": str(self.known_hosts),
        }

    def shell_command(self, script: str) -> list[str]:
        return [
            str(program("ssh", "openssh-client")),
            *("-F", "none", "-i", str(self.identity_file), "-p", str(self.port)),
            *("-oBatchMode=yes", "-oIdentitiesOnly=yes", "-oStrictHostKeyChecking=yes"),
            f"-oUserKnownHostsFile={self.known_hosts}",
            f"{USER}@{LOOPBACK}",
            script,
        ]

    def _add_user(self, shell: Path) -> list[Command]:
        """Make the account, and give the mounts that put it in place of the host's."""
        self.home.mkdir(mode=0o700)
        (self.home / ".ssh").mkdir(mode=0o700)
        authorized_keys = self.home / ".ssh/authorized_keys"
        authorized_keys.touch(mode=0o600)
        authorized_keys.write_text(new_key(self.identity_file, *self._key_options))
        (self.folder / "passwd").write_text(
            f"{USER}:{self._password}:{os.getuid()}:{os.getgid()}::{self.home}:{shell}\n"
            "sshd:*:65534:65534::/run/sshd:/bin/false\n"
        )
        (self.folder / "shells").write_text(f"{shell}\n")
        (self.folder / "shadow").touch()
        files = ("passwd", "shadow", "shells")
        return [
            *(["mount", "--bind", self.folder / name, f"/etc/{name}"] for name in files),
            *self._own_boot_id(),
        ]

    def _trust(self, public_key: str) -> None:
        kind, key, *_ = public_key.split()
        self.known_hosts.write_text(f"[{LOOPBACK}]:{self.port} {kind} {key}\n")


class Sshd(SshServer):
    """OpenSSH with SFTP and /bin/sh. It forwards to loopback ports, so it can be a jump host."""

    def restart_with(self, *lines: str) -> None:
        """These lines of sshd_config beat those that it has."""
        self.kill()
        config = self.folder / "sshd_config"
        config.write_text("\n".join([*lines, config.read_text()]))
        self.start()

    def _prepare(self, cleanup: ExitStack) -> Command:
        root = debian.unpacked("openssh-server")
        host_key = self.folder / "host_key"
        self._trust(new_key(host_key))
        options = {
            "ListenAddress": f"{LOOPBACK}:{self.port}",
            "HostKey": host_key,
            "PidFile": "none",
            "AuthenticationMethods": "publickey",
            "UsePAM": "no",
            "StrictModes": "no",
            "AllowTcpForwarding": "local",
            "PermitOpen": f"{LOOPBACK}:* localhost:*",
            "Subsystem": "sftp internal-sftp",
        }
        config = self.folder / "sshd_config"
        config.write_text("".join(f"{key} {value}\n" for key, value in options.items()))
        mounts = [
            *self._add_user(Path("/bin/sh")),
            # sshd insists on /run/sshd, which only its service creates.
            ["mount", "-t", "tmpfs", "tmpfs", "/run"],
            ["mkdir", "-m", "755", "/run/sshd"],
            # Newer versions keep parts of the server here.
            ["mount", "--bind", root / _OPENSSH_HELPERS, f"/{_OPENSSH_HELPERS}"],
        ]
        server = [root / "usr/sbin/sshd", "-D", "-e", "-f", config]
        return with_private_mounts(mounts, [*_with_libraries(root), *server])


class Dropbear(SshServer):
    """dropbear without SFTP. Its shell is busybox's, and its PATH has only busybox's applets."""

    def _prepare(self, cleanup: ExitStack) -> Command:
        mounts = self._add_user(self._busybox_shell())
        # dropbear would borrow OpenSSH's sftp-server.
        mounts.append(["mount", "-t", "tmpfs", "tmpfs", f"/{_OPENSSH_HELPERS}"])

        root = debian.unpacked("dropbear-bin")
        with_libraries = _with_libraries(root)
        host_key = self.folder / "host_key"
        report = run(*with_libraries, root / "usr/bin/dropbearkey", "-t", "ed25519", "-f", host_key)
        self._trust(report[report.index("ssh-ed25519 ") :])

        server = [root / "usr/sbin/dropbear", "-F", "-E", "-r", host_key]
        server += ["-s" if self._password else "-B"]  # No passwords, or else the empty one.
        server += ["-j", "-k"]  # No forwarding in either direction.
        server += ["-P", self.folder / "pid", "-p", f"{LOOPBACK}:{self.port}"]
        return with_private_mounts(mounts, [*with_libraries, *server])

    def _busybox_shell(self) -> Path:
        busybox = program("busybox", "busybox")
        applets = self.folder / "bin"
        applets.mkdir()
        run(busybox, "--install", "-s", applets)
        # dropbear's PATH is fixed when it is compiled, so the login shell has to replace it.
        shell = self.folder / "login-shell"
        shell.write_text(f'#!/bin/sh\nexport PATH={shlex.quote(str(applets))}\nexec sh "$@"\n')
        shell.chmod(0o755)
        return shell


def _with_libraries(root: Path) -> Command:
    """Goes before an unpacked program. Neither server passes the variable on to its shells."""
    return ["env", f"LD_LIBRARY_PATH={debian.library_path(root)}"]


def new_key(private: Path, *options: str) -> str:
    """Write a key pair, and give its public half. `options` are ssh-keygen's."""
    keygen = program("ssh-keygen", "openssh-client")
    run(keygen, "-q", "-t", "ed25519", "-N", "", *options, "-f", private)
    return private.with_suffix(".pub").read_text()
