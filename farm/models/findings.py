"""What a model's runs showed, and the verdict that says so."""

import hashlib
import math
from collections import Counter
from collections.abc import Sequence
from typing import Any

from msgspec import Struct

from farm.config import Tolerance
from farm.core.output import Capture
from farm.core.results import NOTHING_COMPARED, Blame, Flag, Outcome, Verdict
from farm.core.words import plural
from farm.models.compare import Difference
from farm.models.execution import Execution, Failure, Later, Stage
from farm.models.graph import Graph, OperatorInfo, TensorInfo
from farm.models.locating.cutting import working_operators
from farm.models.locating.search import Location
from farm.models.locating.symptoms import Culprit

_OUTCOMES = {
    None: Outcome.PASSED,
    "delegate-crashed": Outcome.CRASHED,
    "delegate-hung": Outcome.TIMEOUT,
    NOTHING_COMPARED: Outcome.NOT_RUN,
}
_ONLY_THE_FIRST = (
    "Only the first invocation was compared, since the bundle's farm-model-runner is from an older "
    "farm. Build it again, or remove it."
)


def named(operator: OperatorInfo) -> str:
    return f"{operator.name} #{operator.index}"


class Comparison(Struct, frozen=True):
    position: int
    tensor: TensorInfo
    tolerance: Tolerance | None
    difference: Difference
    against: str
    invocation: int = 1
    place: str = ""
    """What the tensor is, if not an output. Its position is then negative."""

    def __str__(self) -> str:
        name = f" ({self.tensor.name})" if self.tensor.name else ""
        when = f" at invocation {self.invocation}" if self.invocation > 1 else ""
        place = self.place or f"Output {self.position}"
        return f"{place}{name} differs from {self.against}{when}: {self.difference}"


class Findings(Struct):
    reference: Execution
    delegated: Execution | None = None
    cause: str | None = None
    blame: Blame | None = None
    culprit: Culprit | None = None
    wrong: list[Comparison] = []
    flags: list[Flag] = []
    details: dict[str, Any] = {}
    lines: list[str] = []
    failure: Failure | None = None
    later: Later = ()
    """The inputs of the later invocations that it takes to show the fault."""

    def fail(self, cause: str, blame: Blame, *lines: str) -> None:
        self.cause, self.blame = cause, blame
        self.lines[:0] = lines

    def note_failure(self, failure: Failure) -> None:
        self.failure = failure
        self.details |= {"stage": failure.stage.value, "reason": failure.reason}
        if failure.stage is Stage.INVOKE and not self.reference.single:
            self.details["first_bad_invocation"] = failure.invocation
        if failure.ending:
            self.details |= failure.ending.verdict("").details

    def note_invocations(self, compared: int) -> None:
        self.details["invocations"] = compared
        if ended := self.details.get("sequence_ended"):
            # Without TFLite's words, which would be taken for a cause.
            before = f"before invocation {ended['invocation']}"
            self.lines.append(f"The sequence ends {before}, which TFLite itself cannot run.")
        if self.reference.single:
            self.details.setdefault("unchecked", []).append(_ONLY_THE_FIRST)
            self.lines.append(_ONLY_THE_FIRST)

    def wrong_from(self, invocation: int) -> list[Comparison]:
        """The wrong outputs of one invocation: the first that has any, from that one on."""
        numbers = [each.invocation for each in self.wrong]
        first = min((number for number in numbers if number >= invocation), default=max(numbers))
        return [each for each in self.wrong if each.invocation == first]

    def note_coverage(self, graph: Graph, taken: set[int], partitions: int) -> None:
        working = working_operators(graph)
        left = Counter(operator.name for operator in working if operator.index not in taken)
        delegated = len(working) - left.total()
        self.details |= {
            "model_hash": hashlib.sha256(graph.data).hexdigest()[:16],
            "delegated_ops": delegated,
            "partitions": partitions,
            "fallback_ops": dict(left),
        }
        self.lines.append(
            f"The delegate took {delegated} of {len(working)} operators, "
            f"in {plural(partitions, 'partition')}."
        )
        if left:
            self.flags.append(Flag.FALLBACK)
            names = ", ".join(f"{name} ({count})" for name, count in left.most_common())
            self.lines.append(f"Left to TFLite: {names}.")

    def note_comparisons(self, comparisons: Sequence[Comparison]) -> None:
        self.wrong = [each for each in comparisons if not each.difference.within]
        differences = [each.difference for each in self.wrong or comparisons]
        if worst := max(differences, key=lambda each: each.max_error, default=None):
            self.details |= {
                # JSON has no infinity.
                "max_error": float(worst.max_error) if math.isfinite(worst.max_error) else None,
                "error_unit": worst.unit,
                "nans": max(int(each.nans) for each in differences),
            }
            if worst.allowed is not None and math.isfinite(worst.allowed):
                self.details["allowed_error"] = worst.allowed

    def note_location(self, location: Location, parts_run: int) -> None:
        self.culprit = location.culprit
        self.details["locating"] = {"runs": parts_run, "stopped": location.stopped}
        if location.part_error:
            self.details["locating"]["part_error"] = location.part_error
        if location.stopped:
            self.lines.append(f"Locating stopped: {location.stopped}.")
        if self.culprit:
            part, last = self.culprit.part, self.culprit.operator
            self.details["first_bad_op"] = {"index": last.index, "name": last.name}
            self.details["locating"]["part"] = [operator.index for operator in part.operators]
            self.lines += [
                f"The first bad operator is {named(last)}: {self.culprit.evidence}",
                "`farm repro` writes the smallest model that shows it.",
            ]

    def verdict(self, seconds: float) -> Verdict:
        output = Capture()
        output.add("".join(f"{line}\n" for line in self.lines).encode())
        for who, run in (("reference", self.reference), ("delegate", self.delegated)):
            if run and run.printed.strip():
                output.add(f"\nThe {who}'s run printed:\n{run.printed}".encode(errors="replace"))
        outcome = _OUTCOMES.get(self.cause, Outcome.FAILED)
        flags = tuple(self.flags)
        return Verdict(outcome, seconds, output.text, self.cause, self.blame, flags, self.details)
