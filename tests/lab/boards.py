"""Two whole boards under qemu. Each has a kernel of its own, which a test may bring down."""

from contextlib import ExitStack
from pathlib import Path, PurePath

from farm.boards import BoardSpec, create_board
from farm.boards.spec import USER
from farm.core.errors import RuntimeFault
from tests.lab.daemon import LOOPBACK
from tests.lab.host import Unavailable, program, run
from tests.lab.machine import Machine


class EmulatedBoard(Machine):
    """busybox and dropbear. Its files and processes are its own, so look at them with `run`."""

    platform: str
    spec: BoardSpec

    @property
    def settings(self) -> dict[str, str | int]:
        return {
            "transport": "ssh",
            "host": LOOPBACK,
            "port": self.port,
            "user": USER,
            "identity_file": str(self.board.identity_file),
            "known_hosts": str(self.board.known_hosts),
        }

    def shell_command(self, script: str, user: str = USER) -> list[str]:
        return [
            str(program("ssh", "openssh-client")),
            *("-F", str(self.board.ssh_config), "-oBatchMode=yes", "-oProxyCommand=none"),
            *(f"-oHostName={LOOPBACK}", "-oConnectTimeout=60", "-p", str(self.port)),
            f"{user}@{self.name}",
            script,
        ]

    def run(self, script: str, user: str = USER) -> str:
        """What the script prints on the board. `root` can log in too."""
        return run(*self.shell_command(script, user))

    def host_path(self, device_path: str | PurePath) -> Path:
        raise TypeError(f"the host cannot see the files of {self.name}")

    def host_pid(self, pid: int) -> None:
        return None

    def launcher(self, platform: str) -> list[str]:
        assert platform == self.platform, f"{self.name} runs only {self.platform}"
        return []

    @property
    def _scratch(self) -> str:
        return "/var/tmp"

    def _set_up(self, cleanup: ExitStack) -> None:
        try:
            self.board = create_board(self.folder, self.name, self.spec)
        except RuntimeFault as fault:
            raise Unavailable(str(fault)) from fault
        cleanup.callback(self.board.cut_power)
        self.port = cleanup.enter_context(self.board.in_use())


class Arm64Board(EmulatedBoard):
    """A Raspberry Pi 3's processor, which lacks the dot product instructions."""

    platform = "linux-aarch64"
    spec = BoardSpec(
        architecture="arm64", cpu="cortex-a53", reboots_after_panic=False, idle_seconds=0
    )


class ArmhfBoard(EmulatedBoard):
    """A Raspberry Pi 2's processor."""

    platform = "linux-armv7"
    spec = BoardSpec(architecture="armhf", reboots_after_panic=False, idle_seconds=0)
