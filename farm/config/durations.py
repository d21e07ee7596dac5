"""Lengths of time as people write them."""

import re

_SECONDS_IN = {"ms": 0.001, "sec": 1, "s": 1, "min": 60, "m": 60, "h": 3600}
_NUMBER = r"[0-9]{1,12}(?:\.[0-9]{1,12})?"
_PART = rf"({_NUMBER}) *({'|'.join(_SECONDS_IN)}) *"

# poll() counts milliseconds in 32 bits, which is under 600 hours.
_MAX_HOURS = 500


def parse_budget(text: str) -> float:
    """A duration, or `0` or `off` for none."""
    if re.fullmatch(f"off|no|false|0+(\\.0+)? *({'|'.join(_SECONDS_IN)})?", text.strip().lower()):
        return 0.0
    return parse_duration(text)


def parse_duration(text: str) -> float:
    """The seconds in `90`, `1.5s`, `2m` or `1h30m`. Raises ValueError, with the remedy."""
    spelled = text.strip().lower()
    if re.fullmatch(_NUMBER, spelled):
        spelled += "s"
    if not re.fullmatch(f"(?:{_PART})+", spelled):
        raise ValueError(f"{text!r} is not a duration. Write seconds, or 500ms, 90s, 2m or 1h30m.")
    seconds = sum(float(number) * _SECONDS_IN[unit] for number, unit in re.findall(_PART, spelled))
    if not 0 < seconds <= _MAX_HOURS * _SECONDS_IN["h"]:
        raise ValueError(f"{text!r} is out of range. Write more than 0 and at most {_MAX_HOURS}h.")
    return seconds
