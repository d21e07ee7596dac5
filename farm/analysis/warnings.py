"""Reasons to trust a cell's verdicts less than its counts suggest."""

import re
from collections.abc import Mapping

from farm.analysis.operators import lacked_backend, was_bypassed
from farm.core.backends import has_left_common
from farm.core.results import Flag
from farm.core.runs import ENDED_EARLY, CellRecord

_BYPASS = "XNNPACK took the graph first. Build TFLite with -DTFLITE_ENABLE_XNNPACK=OFF."


def cell_warnings(record: CellRecord) -> list[str]:
    label, observed = record.cell.tflite, record.observed.get("tflite", "")
    warnings = [
        f"The runtime says that it is TFLite {version}, not {label}."
        for version in observed.split(", ")
        if _contradicts(label, version)
    ]
    fallen = [result for result in record.results if Flag.FALLBACK in result.flags]
    backend = record.cell.backend
    if elsewhere := sum(lacked_backend(result.output, backend) for result in fallen):
        warnings.append(
            f"{elsewhere} of its passes did not run on {backend}: Arm NN called that backend "
            "unknown. Build it in, or take it out of the target's `backends`."
        )
    if bypassed := sum(was_bypassed(result.output) for result in fallen):
        warnings.append(f"{bypassed} of its passes bypassed the delegate: {_BYPASS}")
    elif was_bypassed(record.loose_output):
        warnings.append(f"Its passes may have bypassed the delegate: {_BYPASS}")
    early = sum(map(int, record.observed_by_binary(ENDED_EARLY).values()))
    # Where backends are suites, these are only some of `common`'s own cases.
    has_subcases = early and any(has_left_common(r.cell, r.case) for r in record.results)
    if has_subcases or early > len(record.results):
        warnings.append(
            f"{early} more of the binary's cases failed before entering any backend: they may be "
            f"{backend}'s too. Run `--backend common` to tell."
        )
    if unsure := [each.case.name for each in record.results if "subcases_shut_out" in each.details]:
        warnings.append(
            f"{len(unsure)} of its cases may have run only in part: {unsure[0]}, for one, has a "
            "nested subcase for another backend, and any other of that name was left out with it."
        )
    return warnings


def pattern_warnings(given_up: Mapping[str, str]) -> list[str]:
    return [
        f"The pattern `{pattern}` of the cause {cause_id} took too long and was given up, so "
        "failures may lack that cause. Look for a repeat inside a repeat, or a leading `.*`."
        for pattern, cause_id in given_up.items()
    ]


def given_up_in(record: CellRecord) -> dict[str, str]:
    return {
        pattern: cause_id
        for result in record.results
        for pattern, cause_id in result.details.get("given_up", {}).items()
    }


def _contradicts(label: str, version: str) -> bool:
    """2.7.0 is a 2.7, and 2.10 is no 2.1. A label that is no number, such as `main`, fits any."""
    claimed, found = _numbers(label), _numbers(version)
    return any(ours != theirs for ours, theirs in zip(claimed, found, strict=False))


def _numbers(version: str) -> list[str]:
    numbers = re.match(r"v?(\d+(?:\.\d+)*)", version)
    return numbers[1].split(".") if numbers else []
