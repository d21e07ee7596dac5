"""The first words on a channel. They leave a POSIX sh there, and find out what it can do.

They travel with the first command, so a device that needs no help pays no round trip for them.
"""

from shlex import quote

SETSID = "$farm_setsid"
"""In a shell that has run `PROBE`: a `setsid` that waits for its program."""

# Where sh is bash, a login's TMOUT would end the `read` that watches over a test, and so the test.
# Android 11's setsid forks, and returns at once unless it is given -w, which others refuse.
# What the program prints although it does nothing, every program prints.
PROBE = (
    "unset TMOUT; "
    "farm_setsid='setsid -w'; farm_said=$(setsid -w sh -c : 2>&1) || "
    "{ farm_setsid=setsid; farm_said=$(setsid sh -c : 2>&1) || farm_said=; }; "
    'echo "$farm_said"'
)


def insist_on_sh(announce: str, password: str) -> str:
    """A line that `sh` passes over, and by which zsh or tcsh gives way to `sh`.

    A .bashrc that ends in `exec zsh` leaves such a shell. It may have read ahead, so the new one
    runs `announce`, and then skips its input up to a line that holds only `password`.
    """
    skip = f'while read -r line; do test "$line" = {password} && exec sh; done'
    return f'test "$0" = sh || test "$0" = /bin/sh || exec sh -c {quote(f"{announce}; {skip}")}\n'
