"""A phone: the real adbd in a chroot, behind an adb server of its own."""

from contextlib import ExitStack
from pathlib import Path, PurePath

from tests.lab import debian, phone_root
from tests.lab.daemon import LOOPBACK, Daemon, reserved_port
from tests.lab.host import Command, program, run, with_private_mounts
from tests.lab.machine import Server

_PRELOAD = "/system/loopback_only.so"


class Adbd(Server):
    @property
    def serial(self) -> str:
        return f"{LOOPBACK}:{self.port}"

    @property
    def settings(self) -> dict[str, str | int]:
        return {
            "transport": "adb",
            "serial": self.serial,
            "adb_server": f"{LOOPBACK}:{self._adb_port}",
        }

    def host_path(self, device_path: str | PurePath) -> Path:
        return phone_root.inside(self.folder / "root", str(device_path))

    def adb_command(self, *arguments: str) -> list[str]:
        """The plain `adb` command line, aimed at this phone's adb server."""
        return [str(self._adb), "-H", LOOPBACK, "-P", str(self._adb_port), *arguments]

    def shell_command(self, script: str) -> list[str]:
        return self.adb_command("-s", self.serial, "shell", script)

    def start(self) -> None:
        super().start()
        self._reconnect()
        # adbd opens each listener in a thread of its own, so look again now that it is serving.
        self.daemon.require_loopback_only()

    def cut(self) -> None:
        # adbd has no process for a connection, so the other end drops it.
        self._reconnect()

    @property
    def _scratch(self) -> str:
        return phone_root.SCRATCH

    def _prepare(self, cleanup: ExitStack) -> Command:
        self._adb = program("adb", "adb")
        mounts = phone_root.build(self.host_path("/"), debian.unpacked("adbd", "mksh", "toybox"))
        self.host_path("/tmp").mkdir(exist_ok=True)  # Where Android has none, glibc programs look.
        command = self._confined_adbd([*mounts, *self._own_boot_id()])
        self._start_adb_server(cleanup)
        return command

    def _confined_adbd(self, mounts: list[Command]) -> Command:
        """Never start adbd any other way: bare, it gives the whole network a shell."""
        source = Path(__file__).with_name("loopback_only.c")
        run(program("gcc", "gcc"), "-shared", "-fPIC", source, "-o", self.host_path(_PRELOAD))
        # Through the loader's options, as LD_* variables would be inherited by every shell.
        loader = [
            *("env", "-i", "PATH=/system/bin", f"TMPDIR={self._scratch}", f"ADBD_PORT={self.port}"),
            *(program("chroot", "coreutils"), self.host_path("/"), phone_root.LOADER),
            *("--library-path", debian.library_path(phone_root.PACKAGES), "--preload", _PRELOAD),
        ]
        adbd = phone_root.PACKAGES / "usr/sbin/adbd"
        # The loader only warns of a preload that it cannot use, so ask it before trusting it.
        if _PRELOAD not in run(*with_private_mounts(mounts, [*loader, "--list", adbd])):
            raise RuntimeError(f"{_PRELOAD} does not load, so adbd will not be started")
        return with_private_mounts(mounts, [*loader, adbd])

    def _start_adb_server(self, cleanup: ExitStack) -> None:
        self._adb_port = cleanup.enter_context(reserved_port())
        # Leave the developer's own keys, phones and emulators alone.
        environment = [f"HOME={self.folder}", "ADB_USB=0", "ADB_EMU=0", "ADB_MDNS=0"]
        command = ["env", *environment, self._adb, "-P", str(self._adb_port), "nodaemon", "server"]
        cleanup.callback(Daemon(command, self.folder / "adb.log").kill)

    def _reconnect(self) -> None:
        run(*self.adb_command("disconnect"))
        run(*self.adb_command("connect", self.serial), timeout=60)
        # `connect` exits 0 even when it fails.
        run(*self.adb_command("-s", self.serial, "wait-for-device"), timeout=60)
