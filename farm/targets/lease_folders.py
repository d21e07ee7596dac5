"""The scripts that work in one folder of leases. `leases` says what is in such a folder."""

from posixpath import split
from shlex import quote

NOT_OURS = 9
"""The status of a script that finds a rival's lease."""
HIGHEST = (
    "n=0; for f in [1-9]*; do case $f in *[!0-9]*) continue ;; esac\n"
    '[ -L "$f" ] && [ "$f" -gt "$n" ] && n=$f; done'
)
"""Sets `n` to the number of the current lease, or to 0."""


class LeaseFolder:
    """The scripts for one lease folder, and this controller's place in it."""

    def __init__(self, word: str, shared_path: str | None = None) -> None:
        """`word` names it in sh."""
        self.word = word
        self.shared_path = shared_path
        self.number = 0
        self.identity = ""

    @classmethod
    def all_of(cls, workdir: str, shared: str | None) -> list["LeaseFolder"]:
        """In the order in which they are taken. The first has the marks. `workdir` is a word."""
        own = cls(f"{workdir}/leases")
        return [cls(quote(shared), shared), own] if shared else [own]

    @property
    def make(self) -> str:
        # Not sticky, so that one login can clear away another's links.
        making = "( umask 0; mkdir {} )" if self.shared_path else "mkdir -p {}"
        return f"[ -d {self.word} ] || {making.format(self.word)} || [ -d {self.word} ] || exit 1"

    @property
    def enter(self) -> str:
        if not self.shared_path:
            return f"cd {self.word}"
        parent, name = map(quote, split(self.shared_path))
        return (
            f"cd -P {parent} && real=$PWD/{name} && cd -P {name} && "
            '{ [ "$PWD" = "$real" ] || { echo "$real is a symlink" >&2; false; }; }'
        )

    def take(self, number: int, identity: str, description: str) -> str:
        self.number, self.identity = number, identity
        return self.taking(str(number), identity, description)

    def taking(self, number: str, identity: str, description: str) -> str:
        # A rival that was slow may make a number that has already been used and cleared away.
        return (
            f"{self.enter} || exit 1; ours={number}\n"
            f"ln -sn {identity} $ours || {{ [ -L $ours ] && exit {NOT_OURS}; exit 1; }}\n"
            '[ -L $ours ] || { echo "$PWD/$ours is in the way" >&2; exit 1; }\n'
            f"{HIGHEST}; [ $n = $ours ] || {{ rm -f $ours; exit {NOT_OURS}; }}\n"
            'for f in [0-9]*; do [ -L "$f" ] && [ "$f" -lt $n ] && rm -f "$f" ./*."$f"; done\n'
            f'ln -sfn -- {quote(description)} who.$n; ln -sfn "$$ taken" beat.$n || exit 1'
        )

    @property
    def is_ours(self) -> str:
        return (
            f"{self.enter} && [ ! -L {self.number + 1} ] && "
            f'[ "$(readlink {self.number})" = {quote(self.identity)} ]'
        )
