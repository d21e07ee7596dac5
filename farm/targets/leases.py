"""One controller at a time on a device, without reading the device's clock.

The lease is the highest-numbered symlink in a folder, and its text starts with the holder's token.
Making the next one is atomic, so of several rivals one wins. The holder keeps changing `beat.N`,
and a rival that sees it stand still, by its own clock, takes over. Short symlinks need no room on a
full disk, so the holder's description stands apart, in `who.N`.

Each workdir has such a folder, `leases/`. Logins with default workdirs also share one, and a
controller then holds both, since an older farm knows only the first. Anyone may write in the shared
folder, so no link in it is followed, and what is read there is only compared and shown.
"""

import re
import secrets
import time
from collections.abc import Callable
from datetime import UTC, datetime
from itertools import count
from shlex import quote

from msgspec import Struct, field

from farm.core.errors import DeviceFault, LeaseLost
from farm.targets.jobs import PATIENCE
from farm.targets.lease_folders import HIGHEST, NOT_OURS, LeaseFolder
from farm.targets.marks import Mark, MarkKind, Marks, Person, user_at_host
from farm.targets.shell import Completed, Shell

BEAT = 2.0
"""Seconds from one renewal to the next."""
STALE = 10.0
"""Seconds without a renewal after which a lease may be taken."""

_STALE_WITHOUT_SHELL = 2 * BEAT + 1
_POLL = 0.25
_FREE = "free"
_TOKEN = re.compile("[0-9a-f]{12}")
_TAKEN_AT = re.compile(r"\w+-\w+-([0-9]{1,10})")
_READ_BOOT_ID = "boot=; read -r boot </proc/sys/kernel/random/boot_id"


class Holder(Struct, frozen=True):
    """A controller. All of its connections to one workdir share the lease."""

    description: str
    token: str = field(default_factory=lambda: secrets.token_hex(6))

    @classmethod
    def here(cls, purpose: str) -> "Holder":
        return cls(f"{user_at_host()}, {purpose}")

    def new_identity(self) -> str:
        """The text of a lease that it takes now."""
        return f"{self.token}-{secrets.token_hex(6)}-{int(time.time())}"


class LeaseState(Struct, frozen=True):
    """What one folder said at one moment."""

    number: int = 0
    identity: str = ""
    description: str = ""
    beat: str = ""
    shell_lives: bool = False

    @property
    def holder(self) -> Holder:
        token = self.identity.partition("-")[0]
        # A dead holder's processes are found by its token, and a shorter one would match others'.
        known = token if _TOKEN.fullmatch(token) else "unknown"
        return Holder(self.description or "another farm", known)

    @property
    def free(self) -> bool:
        return not self.number or self.identity == _FREE

    @property
    def since(self) -> datetime | None:
        """By the holder's clock. An older farm does not say."""
        found = _TAKEN_AT.fullmatch(self.identity)
        return datetime.fromtimestamp(int(found[1]), UTC) if found else None

    def follows(self, earlier: "LeaseState") -> bool:
        """Whether someone has been at work in between."""
        return (self.number, self.beat) != (earlier.number, earlier.beat)


def taking_if_free(workdir: str, holder: Holder, shared: str | None) -> str:
    """A script that exits unless it takes the lease. `Lease.adopt` reads what it prints.

    `workdir` is a word of sh, so this can follow the script that finds it. Whatever needs
    judgement, such as a rival, a mark or an error, is left for `Lease.acquire`.
    """
    folders, identity = LeaseFolder.all_of(workdir, shared), holder.new_identity()
    looking, taking, numbers = [], [], []
    for index, folder in enumerate(folders):
        looking.append(
            f"{folder.make}\n{folder.enter} || exit 1\n{HIGHEST}; next{index}=$((n + 1))\n"
            f'[ $n = 0 ] || [ "$(readlink $n)" = {_FREE} ] || exit {NOT_OURS}\n'
            f"for f in {' '.join(MarkKind)}; do [ ! -L $f ] || exit {NOT_OURS}; done"
        )
        taking.append(folder.taking(f"$next{index}", identity, holder.description))
        numbers.append(f"$next{index}")
    saying = f'{_READ_BOOT_ID}; echo "{identity} {" ".join(numbers)} $boot"'
    return "\n".join([*looking, *taking, saying])


class Lease:
    def __init__(
        self, shell: Shell, workdir: str, holder: Holder, shared: str | None = None
    ) -> None:
        """`shared` is the folder that it has in common with other logins, if there is one."""
        self.boot_id: str | None = None
        """The machine's. It is read with the lease, which saves a round trip."""
        self.marks = Marks()
        """As they were at the last look, and so at no further cost."""
        self._shell = shell
        self._holder = holder
        self._beats = count()
        self._folders = LeaseFolder.all_of(quote(workdir), shared)
        self._own = self._folders[-1]
        self._mark_texts: dict[MarkKind, str] = {}

    @property
    def identity(self) -> str:
        """The same for all of a holder's connections that reach one workdir, by whatever route."""
        return self._own.identity

    @property
    def shared_identity(self) -> str:
        """The same for all of them that exclude each other's rivals, under whatever login."""
        return self._folders[0].identity

    def adopt(self, answer: str) -> bool:
        """Whether `taking_if_free` has taken it, by what that printed."""
        if not answer.startswith(self._holder.token):
            return False
        identity, *numbers, boot_id = answer.partition("\n")[0].split(" ", len(self._folders) + 1)
        for folder, number in zip(self._folders, numbers, strict=True):
            folder.number, folder.identity = int(number), identity
        self.boot_id = boot_id or None
        return True

    def acquire(
        self, wait: float, pause: Callable[[str, float], None], person: Person | None = None
    ) -> Holder | None:
        """Gives the dead holder that it was taken from, if any. `pause` hears who is waited for.

        `wait` runs out only on a holder that has been seen to be alive. A mark that keeps `person`
        out raises DeviceFault at once, unless the lease is this holder's already.
        """
        started = changed = time.monotonic()
        previous: list[LeaseState] = []
        holder = self._holder
        alive, dead = False, None
        while True:
            seen, now = self.look(create=True), time.monotonic()
            wanted = self._not_yet_ours(seen)
            if not wanted:
                return dead
            self.marks.require_open_to(person, self._shell.device.name)
            if any(
                a.follows(b) for a, b in zip(seen, previous, strict=False) if a in wanted.values()
            ):
                changed, alive = now, True
            previous = seen
            rivals = [each for each in wanted.values() if not each.free]
            if not rivals or now - changed >= self._stale_after(rivals, own=seen[-1]):
                dead = rivals[-1].holder if rivals else dead
                taking = (
                    folder.take(state.number + 1, holder.new_identity(), holder.description)
                    for folder, state in wanted.items()
                )
                if self._checked("\n".join(taking)).status == 0:
                    return dead
                continue
            rival = rivals[0].holder.description
            if alive and changed >= started + wait:
                raise DeviceFault(
                    "device-busy",
                    f"{self._shell.device.name} is in use by {rival}. "
                    "Try again later, or give a longer --wait.",
                )
            pause(rival, _POLL)

    def holder(self) -> Holder | None:
        """Who has it, alive or not."""
        return next((each.holder for each in self.look() if not each.free), None)

    def user(self) -> LeaseState | None:
        """Who has it and is alive. Where that is in doubt, it waits for one renewal."""
        first, end = self.look(), time.monotonic() + BEAT + 2 * _POLL
        seen = first
        while True:
            held = [(now, then) for now, then in zip(seen, first, strict=True) if not now.free]
            alive = [now for now, then in held if now.shell_lives or now.follows(then)]
            if alive or not held or time.monotonic() >= end:
                return alive[0] if alive else None
            time.sleep(_POLL)
            seen = self.look()

    def renew(self) -> None:
        """Raises DeviceLost, or LeaseLost where a rival has taken over."""
        beat = next(self._beats)
        beating = (
            f'{each.is_ours} || exit {NOT_OURS}\nln -sfn "$$ {beat}" beat.{each.number}'
            for each in self._folders
        )
        if self._shell.run("\n".join(beating), PATIENCE).status == NOT_OURS:
            name = self._shell.device.name
            raise LeaseLost(f"The lease on {name} was taken over, or its workdir was removed.")

    @property
    def renewal_script(self) -> str:
        """For another shell than its own. It fails if the lease is lost."""
        beating = (
            f"{each.is_ours} || exit 1; beat=$(readlink beat.{each.number})\n"
            f'beats=${{beat#*+}}; case $beats in "" | *[!0-9]*) beats=0 ;; esac\n'
            f'ln -sfn -- "${{beat%+*}}+$((beats + 1))" beat.{each.number}'
            for each in self._folders
        )
        return "\n".join([*beating, ":"])

    def release(self, timeout: float, after: str = "", *, keep_shared: bool = False) -> None:
        """`after` is a script that runs first, in the same round trip."""
        folders = [self._own] if keep_shared else reversed(self._folders)
        freeing = (f"{each.is_ours} && ln -sn {_FREE} {each.number + 1}" for each in folders)
        self._shell.run("\n".join([after, *freeing]), timeout)

    def look(self, *, create: bool = False) -> list[LeaseState]:
        """Each folder's holder. It brings `marks` and `boot_id` up to date."""
        separator = secrets.token_hex(8)  # A link's text may hold anything else.
        script = [each.make for each in self._folders if create]
        script.append(f"say() {{ printf '%s{separator}' \"$@\"; }}")
        script.append(f'{_READ_BOOT_ID}; say "$boot"')
        for folder in self._folders:
            script.append(
                f"if [ -e {folder.word} ]; then {folder.enter} || exit 1\n{HIGHEST}\n"
                'beat=$(readlink "beat.$n"); [ -d "/proc/${beat%% *}" ]; lives=$?\n'
                'say "$n" "$(readlink "$n")" "$(readlink "who.$n")" "$beat" "$lives"\n'
                f"for f in {' '.join(MarkKind)}; do\n"
                'if [ -L $f ]; then say "$(readlink $f)"; else say ""; fi; done\n'
                "else say 0 '' '' '' 1 '' ''; fi"
            )
        answer = self._checked("\n".join(script)).output.decode(errors="replace")
        boot_id, *words, _ = answer.split(separator)
        self.boot_id = boot_id or None
        size = len(words) // len(self._folders)
        rows = [words[start : start + size] for start in range(0, len(words), size)]
        reserved, disabled = rows[0][5:]
        self._mark_texts = {MarkKind.RESERVED: reserved, MarkKind.DISABLED: disabled}
        self.marks = Marks.decode(reserved, disabled)
        return [LeaseState(int(row[0]), row[1], row[2], row[3], row[4] == "0") for row in rows]

    def set_mark(self, kind: MarkKind, mark: Mark | None) -> bool:
        """Replace or remove the mark that the last look saw. False if someone else came first."""
        folder, old = self._folders[0], self._mark_texts[kind]
        script = [folder.make, f"{folder.enter} || exit 1"]
        if Mark.decode(old):
            script.append(f'[ "$(readlink {kind})" = {quote(old)} ] || exit {NOT_OURS}')
        if old:
            script.append(f"rm -f {kind} || exit 1")
        if mark:
            script.append(
                f"ln -sn {quote(mark.encode())} {kind} || "
                f"{{ [ -L {kind} ] && exit {NOT_OURS}; exit 1; }}\n"
                f'[ -L {kind} ] || {{ echo "$PWD/{kind} is in the way" >&2; exit 1; }}'
            )
        # A board that is borrowed or taken out is likely to have its power cut next.
        script.append("sync . 2>/dev/null; :")
        return self._checked("\n".join(script)).status == 0

    def _not_yet_ours(self, seen: list[LeaseState]) -> dict[LeaseFolder, LeaseState]:
        """It joins the others, which another of this holder's connections has taken."""
        wanted = {}
        for folder, state in zip(self._folders, seen, strict=True):
            if state.holder.token == self._holder.token:
                folder.number, folder.identity = state.number, state.identity
            else:
                wanted[folder] = state
        return wanted

    def _stale_after(self, rivals: list[LeaseState], own: LeaseState) -> float:
        """With `hidepid`, the shell of another login seems to be gone although it lives."""
        gone = all(
            each.holder.token == own.holder.token and not each.shell_lives for each in rivals
        )
        return _STALE_WITHOUT_SHELL if gone else STALE

    def _checked(self, script: str) -> Completed:
        done = self._shell.run(script, PATIENCE)
        if done.status not in (0, NOT_OURS):
            shared = self._folders[0].shared_path
            raise DeviceFault(
                "disk-full" if "No space left" in done.text else "workdir-unusable",
                f"Cannot lease {self._shell.device.name}: {done.errors or done.text}. Its workdir "
                "must be writable, with some room, on a file system that has symlinks."
                + (
                    f" {shared} must be a plain folder of mode 777, or not be there."
                    if shared
                    else ""
                ),
            )
        return done
