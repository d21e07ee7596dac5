"""Reading a made-up sysfs with real shells."""

from contextlib import closing
from shlex import quote

import pytest

from farm.core.timing import Conditions
from farm.targets.conditions import conditions_of, reading_script
from farm.targets.shell import Shell
from tests.targets.drivers import device_of

CPU = "devices/system/cpu/cpu"
ZONE, COOLER = "class/thermal/thermal_zone", "class/thermal/cooling_device"
PI = "devices/platform/soc/soc:firmware/get_throttled"
COUNT = f"{CPU}0/thermal_throttle/core_throttle_count"
PHONE = {
    f"{CPU}0/cpufreq/scaling_governor": "schedutil",
    f"{CPU}0/cpufreq/scaling_cur_freq": "1800000",
    f"{CPU}4/cpufreq/scaling_governor": "performance",
    f"{CPU}4/cpufreq/scaling_cur_freq": "2400000",
    f"{CPU}5/cpufreq/scaling_cur_freq": "<unknown>",
    f"{ZONE}0/type": "cpu-0-0-usr",
    f"{ZONE}0/temp": "61250",
    f"{ZONE}1/type": "modem",
    f"{ZONE}1/temp": "90000",
    f"{ZONE}2/type": "gpu",
    f"{ZONE}2/temp": "-273000",
    f"{COOLER}0/type": "pwm-fan",
    f"{COOLER}0/cur_state": "3",
    f"{COOLER}1/type": "cpufreq-cpu4",
    f"{COOLER}1/cur_state": "0",
    PI: "50000",
}


@pytest.mark.parametrize("kind", ["local", "dropbear", "adbd"])
def test_each_shell_reads_what_is_there_and_says_nothing_of_the_rest(request, home, kind):
    machine = request.getfixturevalue(kind)
    with closing(device_of(machine)) as device, Shell(device) as shell:
        sysfs = f"{machine.new_workdir()}/a sys"
        assert shell.run(reading_script("@mark", sysfs), 30).text == ""
        making = [f"mkdir -p {quote(sysfs)} && cd {quote(sysfs)} && mkdir -p {ZONE}3/temp"]
        for path, value in PHONE.items():
            making.append(f"mkdir -p {path.rpartition('/')[0]}; echo {quote(value)} >{path}")
        assert shell.run("\n".join(making), 60).status == 0
        lines = shell.run(reading_script("@mark", sysfs), 30).text.splitlines()
    assert sorted(lines) == sorted(f"@mark {path} {value}" for path, value in PHONE.items())


def test_a_cool_phone_has_not_throttled():
    cool = Conditions("performance,schedutil", 2_400_000_000, 61.2, None)
    assert conditions_of(PHONE, PHONE) == cool
    assert conditions_of(PHONE, {}) == cool
    assert conditions_of({}, {}) == Conditions()


@pytest.mark.parametrize(
    ("before", "after", "sign"),
    [
        ({}, {f"{COOLER}1/cur_state": "2"}, "the kernel was cooling it through cpufreq-cpu4"),
        ({f"{COOLER}1/cur_state": "2"}, {}, "the kernel was cooling it through cpufreq-cpu4"),
        ({}, {PI: "50005"}, "the supply's voltage was low"),
        ({}, {PI: "d0000"}, "the soft temperature limit was reached"),
        ({COUNT: "7"}, {COUNT: "8"}, "the processor throttled itself for heat"),
        ({COUNT: "7"}, {COUNT: "7"}, None),
        ({}, {f"{CPU}4/cpufreq/scaling_cur_freq": "300000"}, None),
    ],
)
def test_the_signs_of_throttling(before, after, sign):
    assert conditions_of(PHONE | before, PHONE | after).throttled == sign


def test_a_kernel_that_counts_in_degrees():
    assert conditions_of({}, {f"{ZONE}0/temp": "47"}).temperature == 47
