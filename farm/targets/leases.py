"""One controller at a time in a workdir, without reading the device's clock.

The lease is the highest-numbered symlink in `leases/`, and its text starts with the holder's token.
Making the next one is atomic, so of several rivals one wins. The holder keeps changing `beat.N`,
and a rival that sees it stand still, by its own clock, takes over. Short symlinks need no room on a
full disk, so the holder's description stands apart, in `who.N`.
"""

import getpass
import os
import secrets
import socket
import time
from collections.abc import Callable
from itertools import count
from shlex import quote

from msgspec import Struct, field

from farm.core.errors import DeviceFault, LeaseLost
from farm.targets.jobs import PATIENCE
from farm.targets.shell import Completed, Shell

BEAT = 2.0
"""Seconds from one renewal to the next."""
STALE = 10.0
"""Seconds without a renewal after which a lease may be taken."""

_STALE_WITHOUT_SHELL = 2 * BEAT + 1
_POLL = 0.25
_FREE = "free"
_NOT_OURS = 9


class Holder(Struct, frozen=True):
    """A controller. All of its connections to one workdir share the lease."""

    description: str
    token: str = field(default_factory=lambda: secrets.token_hex(6))

    @classmethod
    def here(cls, purpose: str) -> "Holder":
        try:
            user = getpass.getuser()
        except (KeyError, OSError):  # CI often runs a container as a user that has no name.
            user = f"uid {os.getuid()}"
        return cls(f"{user}@{socket.gethostname()}, {purpose}")


class _Sighting(Struct, frozen=True):
    number: int
    identity: str
    description: str
    beat: str
    shell_lives: bool

    @property
    def holder(self) -> Holder:
        return Holder(self.description or "another farm", self.identity.partition("-")[0])

    @property
    def free(self) -> bool:
        return not self.number or self.identity == _FREE


class Lease:
    def __init__(self, shell: Shell, workdir: str, holder: Holder) -> None:
        self.identity = ""
        """The same for all of a holder's connections that reach one folder, by whatever route."""
        self.boot_id: str | None = None
        """The machine's. It is read with the lease, which saves a round trip."""
        self._shell = shell
        self._folder = quote(f"{workdir}/leases")
        self._holder = holder
        self._number = 0
        self._beats = count()

    def acquire(self, wait: float, pause: Callable[[str, float], None]) -> Holder | None:
        """Gives the dead holder that it was taken from, if any. `pause` hears who is waited for.

        `wait` runs out only on a holder that has been seen to be alive.
        """
        started = changed = time.monotonic()
        previous, alive = None, False
        while True:
            seen, now = self._look(), time.monotonic()
            if previous and (seen.number, seen.beat) != (previous.number, previous.beat):
                changed, alive = now, True
            previous = seen
            if seen.holder.token == self._holder.token:
                self._number, self.identity = seen.number, seen.identity
                return None
            if seen.free or now - changed >= (STALE if seen.shell_lives else _STALE_WITHOUT_SHELL):
                if self._take(seen.number + 1):
                    return None if seen.free else seen.holder
                continue
            if alive and changed >= started + wait:
                raise DeviceFault(
                    "device-busy",
                    f"{self._shell.device.name} is in use by {seen.holder.description}. "
                    "Try again later, or give a longer --wait.",
                )
            pause(seen.holder.description, _POLL)

    def holder(self) -> Holder | None:
        """Who has it, alive or not."""
        seen = self._look()
        return None if seen.free else seen.holder

    def renew(self) -> None:
        """Raises DeviceLost, or LeaseLost where a rival has taken over."""
        beating = self._if_ours(f'ln -sf "$$ {next(self._beats)}" beat.{self._number}')
        done = self._shell.run(beating, PATIENCE)
        if done.status == _NOT_OURS:
            name = self._shell.device.name
            raise LeaseLost(f"The lease on {name} was taken over, or its workdir was removed.")

    def release(self, timeout: float, after: str = "") -> None:
        """`after` is a script that runs first, in the same round trip."""
        freeing = self._if_ours(f"ln -s {_FREE} {self._number + 1}")
        self._shell.run(f"{after}\n{freeing}", timeout)

    def _look(self) -> _Sighting:
        done = self._checked(
            f"mkdir -p {self._folder} && cd {self._folder} || exit 1\n"
            'n=0; for f in [0-9]*; do [ -L "$f" ] && [ "$f" -gt "$n" ] && n=$f; done\n'
            'beat=$(readlink "beat.$n"); [ -d "/proc/${beat%% *}" ]; lives=$?\n'
            "boot=; read -r boot </proc/sys/kernel/random/boot_id\n"
            'printf "%s\\n" "$n" "$boot" "$lives" "$beat" '
            '"$(readlink "$n")" "=$(readlink "who.$n")"'
        )
        number, boot_id, lives, beat, identity, who = done.text.split("\n", 5)
        self.boot_id = boot_id or None
        return _Sighting(int(number), identity, who.removeprefix("="), beat, lives == "0")

    def _take(self, number: int) -> bool:
        self._number, self.identity = number, f"{self._holder.token}-{secrets.token_hex(6)}"
        # A rival that was slow may make a number that has already been used and cleared away.
        done = self._checked(
            f"cd {self._folder} || exit 1; n={number}\n"
            f"ln -s {self.identity} $n || {{ [ -L $n ] && exit {_NOT_OURS}; exit 1; }}\n"
            f'for f in [0-9]*; do [ "$f" -gt $n ] && {{ rm -f $n; exit {_NOT_OURS}; }}; done\n'
            'for f in [0-9]*; do [ -L "$f" ] && [ "$f" -lt $n ] && rm -f "$f" *."$f"; done\n'
            f'ln -sf -- {quote(self._holder.description)} who.$n; ln -sf "$$ taken" beat.$n'
        )
        return done.status == 0

    def _if_ours(self, command: str) -> str:
        n = self._number
        return (
            f"cd {self._folder} && [ ! -L {n + 1} ] && "
            f'[ "$(readlink {n})" = {quote(self.identity)} ] || exit {_NOT_OURS}\nexec {command}'
        )

    def _checked(self, script: str) -> Completed:
        done = self._shell.run(script, PATIENCE)
        if done.status not in (0, _NOT_OURS):
            raise DeviceFault(
                "disk-full" if "No space left" in done.text else "workdir-unusable",
                f"Cannot lease {self._shell.device.name}: {done.text}. Its workdir must be "
                "writable, with some room, on a file system that has symlinks.",
            )
        return done
