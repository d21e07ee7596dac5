"""What a seed stands for: a lab, a binary's cases, and the strikes that will hit the run."""

from enum import StrEnum, auto
from functools import cache
from pathlib import Path

from msgspec import Struct
from msgspec.structs import replace

from farm.config import Config, SshSpec, Target
from farm.config.specs import Transport
from farm.core.cells import COMMON, Case, Cell, Kind
from farm.core.criteria import Criteria, Expectation
from farm.core.platforms import Platform

BINARY = "tests"
TIMEOUT = 2.0
BACKENDS = ("CpuRef", "CpuAcc")


class Does(StrEnum):
    PASS = auto()
    TAKE_NEARLY_TOO_LONG = auto()
    CHATTER = auto()
    SPOIL_ITS_PROCESS = auto()
    CRASH_THE_EXIT = auto()
    HANG_THE_EXIT = auto()
    FAIL = auto()
    CRASH = auto()
    CALL_EXIT = auto()
    HANG = auto()
    TAKE_JUST_TOO_LONG = auto()
    FAIL_AT_FIRST = auto()
    CRASH_AT_FIRST = auto()
    FAIL_IF_SPOILT = auto()
    RESTART = auto()
    RESTART_AT_ONCE = auto()
    KILL_THE_LINK = auto()


class Blow(StrEnum):
    CUT = auto()
    """Both ends of the link hear of it."""
    CUT_SILENTLY = auto()
    STALL = auto()
    SLOW_DOWN = auto()
    FREEZE = auto()
    RESET = auto()
    SHUT_DOWN = auto()
    """A restart that first kills the processes, and lets farm hear of that."""
    SUSPEND_FARM = auto()
    KILL_FARM = auto()
    STOP_FARM = auto()


class Moment(StrEnum):
    CONNECT = auto()
    LIST = auto()
    LOAD = auto()
    CASE = auto()
    EXIT = auto()
    END = auto()
    """Of a process."""
    RESULT = auto()


class ScriptedCase(Struct, frozen=True):
    case: Case
    does: Does
    seconds: float
    subcases: tuple[str, ...]
    """It does its deed in the last of these, and passes in the others."""
    is_known: bool

    def backends(self, target):
        if self.case.suite in BACKENDS:
            return [self.case.suite]
        return [each for each in self.subcases if each in target.backends] or [COMMON]

    def does_in(self, backend):
        return self.does if not self.subcases or backend == self.subcases[-1] else Does.PASS


class Strike(Struct):
    blow: Blow
    moment: Moment
    case: str | None
    """Only moments of this case count."""
    skip: int
    times: int
    delay: float
    seconds: float


class MachineSpec(Struct, frozen=True):
    devices: list[str]
    has_boot_id: bool
    shares_workdir: bool
    latency: float
    boot_seconds: float


class Ailment(Struct, frozen=True):
    """What one device does in place of what its cases would."""

    does: Does
    only: list[str] | None
    """The names of the cases that it strikes. With None the device is sick."""
    after: int
    """How many cases the device runs well first."""


class Scenario(Struct, frozen=True):
    config: Config
    machines: list[MachineSpec]
    cases: list[ScriptedCase]
    strikes: list[Strike]
    picks: list[tuple[Cell, Case]] | None
    """What failed in an earlier run, for `--failed`. The binary may have lost some of them."""
    ailments: dict[str, Ailment] = {}
    lacking: dict[str, str] = {}
    """By device, a backend that it does not have."""

    @property
    def planned(self):
        """The true place of each case that is to run."""
        return {
            (Cell(target.name, tflite, backend), each.case): each
            for target in self.config.targets
            for tflite in target.tflite
            for each in self.cases
            for backend in each.backends(target)
        }

    def describe(self):
        config = self.config
        yield f"timeout {config.timeout:g} s, {config.retries} retries"
        for target in config.targets:
            devices = [
                each.name + (" (recover)" if each.recover else "") for each in target.devices
            ]
            yield f"target {target.name}: {devices}, {target.slots} slots, {target.backends}"
        yield from map(str, self.machines)
        yield from (f"{device} has {each}" for device, each in self.ailments.items())
        yield from (f"{device} lacks {backend}" for device, backend in self.lacking.items())
        for each in self.cases:
            known = ", a known failure" if each.is_known else ""
            yield f"case {each.case}: {each.seconds:.3f} s, subcases {each.subcases}{known}"
        for cell, case in self.picks or ():
            yield f"picked: {case} in {cell}"


@cache
def case_named(name, suite):
    return Case.named(Kind.TEST, name, binary=BINARY, suite=suite)


def draw_scenario(random, deeds=(), blows=tuple(Blow)):
    has_subcases = random.random() < 0.25
    targets = [_target(random, name) for name in "ab"[: random.choice([1, 1, 1, 2])]]
    # Few deeds to a scenario, so that many runs can be green and one false verdict shows.
    deeds = [Does.PASS, *(deeds or random.sample(list(Does), random.randint(1, 3)))]
    if Does.FAIL_IF_SPOILT in deeds:
        deeds.append(Does.SPOIL_ITS_PROCESS)
    cases = [_case(random, n, deeds, has_subcases) for n in range(random.randint(1, 5))]
    known = [Expectation("known", name=(each.case.name,)) for each in cases if each.is_known]
    config = Config(
        path=Path("farm.yaml"),
        tflite=("1", "2"),
        targets=tuple(targets),
        timeout=TIMEOUT,
        retries=random.choice([0, 0, 1, 2]),
        models=(),
        delegate="none",
        delegate_options=(),
        tolerance=None,
        locate=0,
        overrides=(),
        criteria=Criteria(expectations=tuple(known)),
        keep_bundle_days=1,
        keep_run_days=1,
        backend_subcases=has_subcases,
    )
    strikes = [_strike(random, cases, blows) for _ in range(random.choice([0, 1, 1, 2, 2, 3, 5]))]
    devices = [spec.name for target in targets for spec in target.devices]
    scenario = Scenario(config, _machines(random, devices), cases, strikes, None)
    if random.random() < 0.9:
        return scenario
    places = [*scenario.planned, (random.choice(config.cells), case_named("gone", "Plain"))]
    picks = random.sample(places, random.randint(1, len(places)))
    return Scenario(config, scenario.machines, cases, strikes, picks)


def draw_unlike_siblings(random, deeds=(), blows=tuple(Blow)):
    """One target, whose first device is well. The others may ail, or lack a backend."""
    base = draw_scenario(random, deeds, blows)
    names = [f"a{number}" for number in range(random.choice([2, 2, 3]))]
    devices = [SshSpec(name=name, host="") for name in random.sample(names, len(names))]
    target = replace(base.config.targets[0], devices=tuple(devices))
    config = replace(base.config, targets=(target,))
    numbers = range(len(base.cases), len(base.cases) + random.randint(1, 8))
    good = [_case(random, n, [Does.PASS], config.backend_subcases) for n in numbers]
    cases = [*base.cases, *(replace(each, is_known=False) for each in good)]
    random.shuffle(cases)
    ailing = ["a1", *(name for name in names[2:] if random.random() < 0.3)]
    return Scenario(
        config,
        [machine for name in names for machine in _machines(random, [name])],
        cases,
        base.strikes if random.random() < 0.4 else [],
        None,
        {name: _ailment(random, cases) for name in ailing if random.random() < 0.9},
        {name: random.choice(BACKENDS) for name in names[1:] if random.random() < 0.2},
    )


def draw_many_crashes(random, deeds=(), blows=tuple(Blow)):
    """Enough of them that a device goes on after several by itself."""
    base = draw_scenario(random, deeds, blows)
    crashing = [Does.PASS, Does.CRASH, Does.CRASH, Does.CRASH_AT_FIRST]
    numbers = range(len(base.cases), len(base.cases) + random.randint(3, 8))
    more = [_case(random, n, crashing, base.config.backend_subcases) for n in numbers]
    are_known = random.random() < 0.7  # Only then can the run be green.
    more = [replace(each, is_known=are_known and each.does is not Does.PASS) for each in more]
    cases = [*base.cases, *more]
    random.shuffle(cases)
    known = [Expectation("known", name=(each.case.name,)) for each in cases if each.is_known]
    config = replace(base.config, criteria=Criteria(expectations=tuple(known)))
    return replace(base, config=config, cases=cases)


def _ailment(random, cases):
    does = random.choice([Does.FAIL, Does.FAIL, Does.CRASH, Does.HANG])
    if random.random() < 0.3:
        return Ailment(does, [each.case.name for each in random.sample(cases, 2)], 0)
    if random.random() < 0.1:
        return Ailment(Does.RESTART, None, 0)
    return Ailment(does, None, random.choice([0, 0, 0, 1, 4]))


def _target(random, name):
    recover = random.choice([None, None, None, "reset"])
    return Target(
        name=name,
        transport=Transport.SSH,
        platform=Platform("linux-aarch64"),
        backends=random.choice([BACKENDS, BACKENDS[:1]]),
        tflite=("1", "2") if random.random() < 0.1 else ("1",),
        devices=tuple(
            SshSpec(name=f"{name}{number}", host="", recover=recover)
            for number in range(random.choice([1, 1, 1, 2, 2, 3]))
        ),
        slots=random.choice([1, 1, 1, 2]),
        preflight=False,
    )


def _machines(random, names):
    groups = []
    for device in names:
        if groups and random.random() < 0.5:
            random.choice(groups).append(device)
        else:
            groups.append([device])
    return [
        MachineSpec(
            devices,
            has_boot_id=random.random() < 0.9,
            shares_workdir=random.random() < 0.5,
            latency=random.choice([0.0005, 0.005, 0.05]),
            boot_seconds=random.choice([0.1, 3, 30]),
        )
        for devices in groups
    ]


def _case(random, number, deeds, has_subcases):
    does = random.choice(deeds)
    suite = random.choice(["Plain", "Plain", BACKENDS[0]])
    subcases = ()
    if has_subcases and suite == "Plain":
        subcases = tuple(random.sample(BACKENDS, random.randint(0, 2)))
    seconds = random.choice([0.001, 0.02, 0.15])
    if does is Does.TAKE_NEARLY_TOO_LONG:
        seconds = TIMEOUT * random.uniform(0.6, 0.9)
    elif does is Does.TAKE_JUST_TOO_LONG:
        seconds = TIMEOUT * random.uniform(1.001, 1.3)
    case = case_named(f"{does}_{number}", suite)
    return ScriptedCase(case, does, seconds, subcases, is_known=random.random() < 0.4)


def _strike(random, cases, blows):
    moment = random.choice([*Moment, Moment.CASE, Moment.CASE, Moment.EXIT])
    on_one_case = moment is Moment.CASE and random.random() < 0.7
    return Strike(
        blow=random.choice(blows),
        moment=moment,
        case=random.choice(cases).case.name if on_one_case else None,
        skip=random.choice([0, 0, 0, 1, 1, 2, 4]),
        times=random.choice([1, 1, 1, 2, 3, 5]),
        delay=random.choice([0, 0.01, 0.1, 0.5, 3]) * random.random(),
        seconds=random.choice([1, 4, 4, 15, 60, 200]) * random.uniform(0.3, 1),
    )
