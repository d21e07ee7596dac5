"""Messages for the reader who gave flags in place of a farm.yaml."""

import re

# The engine's messages are written for a lab that has a farm.yaml and stores its runs.
_REWORDINGS = (
    (r"(?s),? or add an override.*", "."),
    (r"`bundle\.path` or `platform`", "--bundle"),
    (r"`bundle\.path`", "--bundle"),
    (r"`(delegate|timeout|workdir)`", r"--\1"),
    (r" \(`locate` sets it\)", ""),
    (r"`ssh_config`", "--ssh-config"),
    (r"set another `user`", "log in as another user"),
    (r"`(host|port|user)`", r"the \1"),
    (r"`serial`", "--adb"),
    (r",? or (?:as `known_hosts`|correct `adb_server`)", ""),
    (r"`identity_file`", "IdentityFile in ssh_config"),
    (r",? or (?:take \w+|take it) out of [^.]*`backends`", ""),
    (r"`backends`", "--backend"),
    (r"`delegate_options`", "--option"),
    (r",? or list the (?:case|model) in known\.yaml[^.]*", ""),
    (r"(?:^| )`farm repro` (?:writes|makes) [^.]*\.", ""),
    (r"(?: Then)? `farm run --resume \S+` runs the rest\.", ""),
)


def reworded(message: str) -> str:
    """With flags in place of keys, and without the advice that needs a farm.yaml."""
    for pattern, replacement in _REWORDINGS:
        message = re.sub(pattern, replacement, message)
    return message
