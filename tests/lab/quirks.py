"""The lab's machines, changed to behave as devices in the field do.

Debian has neither an old toybox nor a reduced busybox, so scripts stand in for the tools that
differ. The shells and the loader are real.
"""

from contextlib import ExitStack
from pathlib import Path
from shlex import quote

from tests.lab import debian, phone_root
from tests.lab.adb import Adbd
from tests.lab.host import program
from tests.lab.ssh import Dropbear, Sshd

STALE_PRELOAD = "/usr/lib/arm-linux-gnueabihf/libarmmem-v7l.so"


def replace_tool(path: Path, script: str) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    path.unlink(missing_ok=True)
    path.write_text(f"#!/bin/sh\n{script}\n")
    path.chmod(0o755)


class Android7(Adbd):
    def _set_up(self, cleanup: ExitStack) -> None:
        super()._set_up(cleanup)
        tools = self.host_path("/system/bin")
        (tools / "zcat").unlink()
        replace_tool(tools / "cp", '[ "$1" = -p ] && shift; exec toybox cp "$@"')
        replace_tool(
            tools / "readlink",
            'case $#$1 in 1* | 2-f) exec toybox readlink "$@" ;; esac\n'
            "echo 'readlink: Max 1 argument' >&2; exit 1",
        )
        replace_tool(
            tools / "setsid",
            '[ "$1" = -w ] || exec toybox setsid "$@"\n'
            "echo 'setsid: Unknown option w' >&2; exit 1",
        )


class Android11(Adbd):
    """Its `setsid` forks, dmesg is closed, and logcat shows the file `LOGCAT`."""

    LOGCAT = "/tmp/logcat"

    def _set_up(self, cleanup: ExitStack) -> None:
        super()._set_up(cleanup)
        tools = self.host_path("/system/bin")
        replace_tool(
            tools / "setsid",
            '[ "$1" = -w ] && exec toybox setsid "$@"\nexec 3<&0; toybox setsid "$@" <&3 3<&- &',
        )
        replace_tool(tools / "dmesg", "echo 'dmesg: klogctl: Permission denied' >&2; exit 1")
        replace_tool(tools / "logcat", f"exec cat {self.LOGCAT}")
        self.host_path(self.LOGCAT).touch()


class Buildroot(Dropbear):
    def _set_up(self, cleanup: ExitStack) -> None:
        super()._set_up(cleanup)
        for name in ("stat", "taskset", "timeout"):
            (self.folder / "bin" / name).unlink()


class Yocto(Dropbear):
    def _set_up(self, cleanup: ExitStack) -> None:
        super()._set_up(cleanup)
        for name in ("taskset", "timeout"):
            (self.folder / "bin" / name).unlink()
        replace_tool(
            self.folder / "bin/od",
            'case " $*" in *" -"[AtjN]*) echo "od: invalid option" >&2; exit 1 ;; esac\n'
            f'exec {program("busybox", "busybox")} od "$@"',
        )


class Login(Sshd):
    """OpenSSH with this login shell, and this as the user's .bashrc.

    In `bashrc`, `{zsh}` and the like stand for those programs.
    """

    def __init__(self, shell: str = "bash", bashrc: str = "") -> None:
        super().__init__()
        self._shell, self._bashrc = shell, bashrc

    def __getitem__(self, shell: str) -> Path:
        if shell == "bash":
            return program("bash", "bash")
        root = debian.unpacked(shell)
        [real] = {path.resolve() for path in root.glob(f"**/bin/{shell}") if not path.is_symlink()}
        # Through the loader's option, as LD_LIBRARY_PATH would reach every command.
        loader = f"{phone_root.LOADER} --library-path {quote(debian.library_path(root))}"
        replace_tool(self.folder / shell, f'exec {loader} {quote(str(real))} "$@"')
        return self.folder / shell

    def _set_up(self, cleanup: ExitStack) -> None:
        super()._set_up(cleanup)
        (self.home / ".bashrc").write_text(self._bashrc.format_map(self))
        accounts = self.folder / "passwd"
        accounts.write_text(accounts.read_text().replace(":/bin/sh\n", f":{self[self._shell]}\n"))


def chatty_board() -> Login:
    """It greets without a newline, its loader warns in every program, and its `sh` is bash.

    It also logs idle users out.
    """
    return Login(
        bashrc="printf 'Welcome!\\nLast login: today'\n"
        "mkdir -p ~/bin; ln -sf {bash} ~/bin/sh 2>/dev/null; PATH=~/bin:$PATH\n"
        f"export LD_PRELOAD={STALE_PRELOAD} LC_ALL=xx_XX.UTF-8 TMOUT=1\n"
    )
