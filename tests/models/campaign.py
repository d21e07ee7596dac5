"""Judging generated models with delegates that are known to be right, or known to be wrong."""

from collections import Counter
from pathlib import Path

from ai_edge_litert.schema_py_generated import BuiltinOperator

import farm.demo
from farm.build.compilers import full_gxx, host_platform
from farm.core.results import Blame, Flag, Outcome
from farm.demo.folder import fingerprint
from tests.lab.host import cached, run
from tests.models.desk import Desk
from tests.models.generated import CELLS, generate

KINDS = ("float", "int8", "stateful", "detector")
_ARITHMETIC = ("FULLY_CONNECTED", "ADD", "MUL", "TANH", "LOGISTIC", *CELLS)
_MOVING = ("RESHAPE", "DEQUANTIZE", "GATHER", "GREATER")
_FAULTS = ("offset", "one-value", "zeros", "rotated", "stale")


def wrapping_delegate() -> Path:
    source = Path(__file__).with_name("wrapping_delegate.cpp")
    headers = Path(farm.demo.__file__).parent / "example/src"

    def build(folder):
        flags = ["-std=c++17", "-O1", "-shared", "-fPIC", "-static-libstdc++", "-static-libgcc"]
        compiler = full_gxx(host_platform(), print)
        run(compiler, *flags, f"-I{headers}", source, "-o", folder / "libwrapping.so")

    return (
        cached(f"wrapping-delegate/{fingerprint(headers, source)[:16]}", build) / "libwrapping.so"
    )


def wrapping_desk(folder, *, leave=(), rounds=_ARITHMETIC, exact=(), at=None, **options):
    """Operators go by their names. wrapping_delegate.cpp describes the options."""

    def codes(names):
        return ",".join(
            str(getattr(BuiltinOperator, name, BuiltinOperator.CUSTOM)) for name in names
        )

    desk = Desk(folder, delegate=wrapping_delegate())
    desk.options = {"leave": codes(leave), "round": codes(rounds), "exact": codes(exact), **options}
    if at:
        desk.options["at"] = codes([at])
    return desk


def try_seed(folder, kind, seed):
    """One model, with a right delegate and a faulty one: a tally, and the wrong verdicts."""
    network = generate(kind, seed)
    model, random = network.model(), network.random
    names = [operator.name for operator in network.operators]
    others = [name for name in names if name not in _ARITHMETIC]
    leave = others if random.random() < 0.5 else []
    tally, wrong = Counter(), []

    verdict = wrapping_desk(folder, leave=leave, ties="last").judge(model)
    tally["right delegates"] += 1
    tally["right, and out of tolerance"] += Flag.DRIFT in verdict.flags
    if verdict.outcome is not Outcome.PASSED:
        wrong.append(f"{kind} {seed} {names}: a right delegate did not pass.\n{verdict.output}")

    taken = [name for name in names if name not in (*leave, *_MOVING)]
    at, fault = str(random.choice(taken)), str(random.choice(_FAULTS))
    if kind == "stateful" and random.random() < 0.5:
        at, fault = next(name for name in names if name in CELLS), "forgets"
    desk = wrapping_desk(folder, leave=leave, at=at, fault=fault)
    verdict = desk.judge(model)
    named = verdict.details.get("first_bad_op", {}).get("name")
    if (verdict.cause, verdict.blame, named) == ("wrong-output", Blame.DELEGATE, at):
        tally["faults caught and located"] += 1
    elif verdict.outcome is Outcome.PASSED and not _shows(folder, model, at, fault):
        tally["faults within tolerance"] += 1
    else:
        wrong.append(f"{kind} {seed} {names}: {fault} at {at} was not named.\n{verdict.output}")
    return tally, wrong


def _shows(folder, model, at, fault):
    """Whether the fault alone, with TFLite's rounding, takes an output out of tolerance."""
    verdict = wrapping_desk(folder, rounds=(), at=at, fault=fault).judge(model, budget=0)
    return verdict.outcome is not Outcome.PASSED or Flag.DRIFT in verdict.flags
