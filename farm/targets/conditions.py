"""A device's governor, frequency, temperature and throttling, as its sysfs tells them."""

import re
from collections.abc import Mapping
from shlex import quote

from farm.core.timing import Conditions

Readings = Mapping[str, str]
"""The first line of each file, by its path below sysfs."""

_CPU = "devices/system/cpu/cpu[0-9]*"
_PI_FLAGS = "devices/platform/soc*/*firmware/get_throttled"
_FILES = (
    f"{_CPU}/cpufreq/scaling_governor",
    f"{_CPU}/cpufreq/scaling_cur_freq",
    f"{_CPU}/cpufreq/scaling_max_freq",
    f"{_CPU}/thermal_throttle/*_throttle_count",
    "class/thermal/thermal_zone*/type",
    "class/thermal/thermal_zone*/temp",
    "class/thermal/cooling_device*/type",
    "class/thermal/cooling_device*/cur_state",
    _PI_FLAGS,
)
# A phone also has zones for its battery and its modem, and a fan cools without slowing anything.
_PROCESSOR_ZONE = re.compile(r"cpu|gpu|soc.thermal|pkg|tsens|big|little|cluster", re.IGNORECASE)
_SLOWING_COOLER = re.compile(r"cpufreq|devfreq|gpu|processor|idle|powerclamp", re.IGNORECASE)
_PI_STATES = {
    0x1: "the supply's voltage was low",
    0x2: "the firmware capped the frequency",
    0x4: "the firmware throttled the processor",
    0x8: "the soft temperature limit was reached",
}
_PI_SINCE_BOOT = 16
"""This many bits higher, the firmware keeps each state that has ever occurred."""
_HOTTEST_CREDIBLE = 150


def reading_script(prefix: str, sysfs: str = "/sys") -> str:
    """Prints `PREFIX PATH VALUE` for each file that can be read. It uses only built-ins.

    `prefix` is a word of sh.
    """
    return (
        f"( cd {quote(sysfs)} && for file in {' '.join(_FILES)}; do\n"
        '  value=; read -r value < "$file"\n'
        f'  [ -z "$value" ] || echo {prefix} "$file" "$value"\n'
        "done ) 2>/dev/null"
    )


def conditions_of(before: Readings, after: Readings) -> Conditions:
    latest = after or before
    governors = sorted(set(_named(latest, "scaling_governor").values()))
    kilohertz = max(_numbers(latest, "scaling_cur_freq").values(), default=0)
    signs = (_cooling(before), _cooling(after), _firmware(before, after), _changes(before, after))
    return Conditions(
        governor=",".join(governors) or None,
        frequency=kilohertz * 1000 or None,
        temperature=max(_temperatures(before) + _temperatures(after), default=None),
        throttled=next(filter(None, signs), None),
    )


def _temperatures(readings: Readings) -> list[float]:
    # Some Android kernels count in degrees, and not in thousandths.
    zones = {at: n / 1000 if n >= 1000 else n for at, n in _numbers(readings, "temp").items()}
    zones = {at: degrees for at, degrees in zones.items() if 0 < degrees < _HOTTEST_CREDIBLE}
    processors = [at for at in zones if _PROCESSOR_ZONE.search(readings.get(f"{at}/type", ""))]
    return [round(float(zones[at]), 1) for at in processors or zones]


def _cooling(readings: Readings) -> str | None:
    for folder, state in _numbers(readings, "cur_state").items():
        kind = readings.get(f"{folder}/type", "")
        if state > 0 and _SLOWING_COOLER.search(kind):
            return f"the kernel was cooling it through {kind}"
    return None


def _firmware(before: Readings, after: Readings) -> str | None:
    """A Raspberry Pi's firmware slows it behind the kernel's back."""
    earlier, later = (
        max(_numbers(each, "get_throttled", base=16).values(), default=0)
        for each in (before, after)
    )
    states = earlier | later | (later & ~earlier) >> _PI_SINCE_BOOT
    return next((words for bit, words in _PI_STATES.items() if states & bit), None)


def _changes(before: Readings, after: Readings) -> str | None:
    """A low frequency alone is no sign: a governor lowers it to save power, and so may a user."""
    limits = _numbers(before, "scaling_max_freq")
    for core, limit in _numbers(after, "scaling_max_freq").items():
        if limit < limits.get(core, 0):
            return f"the frequency limit fell from {limits[core] // 1000} to {limit // 1000} MHz"
    for name in ("core_throttle_count", "package_throttle_count"):
        counts = _numbers(before, name)
        if any(count > counts.get(at, count) for at, count in _numbers(after, name).items()):
            return "the processor throttled itself for heat"
    return None


def _named(readings: Readings, name: str) -> dict[str, str]:
    """The files of that name, by their folders."""
    places = ((path.rpartition("/"), value) for path, value in readings.items())
    return {folder: value for (folder, _, file), value in places if file == name}


def _numbers(readings: Readings, name: str, base: int = 10) -> dict[str, int]:
    """A driver that has no figure may say `<unknown>`."""
    digits = r"(0x)?[0-9a-f]{1,8}" if base == 16 else r"[0-9]{1,15}"
    values = _named(readings, name).items()
    return {folder: int(value, base) for folder, value in values if re.fullmatch(digits, value)}
