"""Debian's Docker engine on a socket of its own, with a base image that needs no registry."""

import os
import platform
import subprocess
import sys
import time
from contextlib import ExitStack, suppress
from pathlib import Path
from tempfile import TemporaryDirectory

import docker
from docker.errors import DockerException

from farm.debian import Apt, host_architecture, unpack
from tests.lab import debian, keeper
from tests.lab.host import SYSTEM_PATH, cached, program, run, with_private_mounts
from tests.lab.machine import Machine

BASE = "farm-base:latest"


class NoEngine(Exception):
    """This computer does not let the engine run containers."""


class Docker(Machine):
    """Set DOCKER_HOST to `address` for whatever is to use it."""

    @property
    def address(self) -> str:
        return f"unix://{self.folder}/docker.sock"

    @property
    def settings(self) -> dict[str, str | int]:
        return {"transport": "docker", "image": BASE, "volumes": f"{self._scratch}:{self._scratch}"}

    def shell_command(self, script: str) -> list[str]:
        return [
            str(self._root / "usr/bin/docker"),
            "-H",
            self.address,
            "run",
            "--rm",
            BASE,
            "sh",
            "-c",
            script,
        ]

    def host_pid(self, pid: int) -> int | None:
        for process in Path("/proc").glob("[0-9]*"):
            with suppress(OSError):
                inside = f"NSpid:\t{process.name}\t{pid}\n" in (process / "status").read_text()
                if inside and self.folder.name in (process / "cgroup").read_text():
                    return int(process.name)
        return None

    def containers(self) -> list[dict]:
        return self.api.containers(all=True)

    @property
    def _scratch(self) -> str:
        return str(self.folder / "shared")

    def _set_up(self, cleanup: ExitStack) -> None:
        if os.geteuid():
            raise NoEngine("the Docker engine needs root")
        self._root = debian.unpacked("docker.io", "containerd", "runc", "tini")
        Path(self._scratch).mkdir()
        cleanup.callback(self._remove_cgroups)
        self._start(cleanup)
        release = platform.freedesktop_os_release()["VERSION_CODENAME"]
        base = cached(f"docker/{release}-busybox", lambda to: _write_base(release, to / "base.tar"))
        self.api.import_image_from_file(str(base / "base.tar"), BASE)
        try:
            run(*self.shell_command("true"))
        except RuntimeError as error:
            raise NoEngine(f"the Docker engine cannot run a container: {error}") from error

    def _start(self, cleanup: ExitStack) -> None:
        folder, root = self.folder, self._root
        (folder / "daemon.json").write_text(f'{{"deprecated-key-path": "{folder}/key.json"}}')
        engine = [
            *("env", f"PATH={root}/usr/bin:{root}/usr/sbin:{SYSTEM_PATH}"),
            *(f"LD_LIBRARY_PATH={debian.library_path(root)}", "dockerd", "-H", self.address),
            *(f"--config-file={folder}/daemon.json", f"--pidfile={folder}/pid"),
            *(f"--data-root={folder}/data", f"--exec-root={folder}/x"),
            *(f"--cgroup-parent=/{folder.name}", f"--init-path={root}/usr/bin/tini-static"),
            # It must leave this computer's network as it is.
            *("--iptables=false", "--ip6tables=false", "--ip-forward=false", "--ip-masq=false"),
            "--bridge=none",
        ]

        command = with_private_mounts(
            [["mount", "-t", "tmpfs", "tmpfs", each] for each in ("/run", "/opt")], engine
        )
        log = cleanup.enter_context((folder / "log").open("wb"))
        held = cleanup.enter_context(
            subprocess.Popen(
                [sys.executable, "-I", "-S", keeper.__file__, *command],
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=log,
                start_new_session=True,
            )
        )
        process = Path("/proc", held.stdout.readline().decode().strip())
        deadline = time.monotonic() + 60
        while process.exists() and time.monotonic() < deadline:
            with suppress(DockerException):
                self.api = cleanup.enter_context(docker.APIClient(self.address, timeout=120))
                return
            time.sleep(0.1)
        raise NoEngine(f"the Docker engine did not start: {(folder / 'log').read_text()[-500:]}")

    def _remove_cgroups(self) -> None:
        for pattern in (f"*/{self.folder.name}/*/", f"*/{self.folder.name}", self.folder.name):
            for group in Path("/sys/fs/cgroup").glob(pattern):
                with suppress(OSError):
                    group.rmdir()


def _write_base(release: str, archive: Path) -> None:
    """busybox and the C++ library. As in many small images, there is no /etc/passwd."""
    with TemporaryDirectory() as scratch, Apt(release, host_architecture()) as apt:
        root = Path(scratch)
        unpack(apt.download_closure(["busybox", "libstdc++6"]), root)
        [busybox] = root.glob("**/bin/busybox")
        (root / "bin").mkdir(exist_ok=True)
        for name in run(program("busybox", "busybox"), "--list").split():
            with suppress(FileExistsError):
                (root / "bin" / name).symlink_to("/" / busybox.relative_to(root))
        (root / "tmp").mkdir()
        (root / "tmp").chmod(0o1777)
        root.chmod(0o755)
        run("tar", "-cf", archive, "-C", root, ".")
