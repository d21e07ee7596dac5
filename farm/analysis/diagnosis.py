"""Giving a result its cause, its blame and its flags, before it is stored."""

import re

from msgspec.structs import replace

from farm.analysis.causes import Causes, is_contracted
from farm.analysis.expectations import with_expectation
from farm.analysis.operators import lacked_backend, refused_operators, was_bypassed
from farm.analysis.stack_blame import blame_by_stack
from farm.analysis.table.tflite import NOT_CREATED
from farm.core.cells import Kind
from farm.core.criteria import Criteria
from farm.core.results import Flag, Outcome, Result

_SEEN_BY_FARM = ("out-of-memory", "takes-device-down")
"""Nothing that a case printed explains these better."""
_IN_THE_MODEL = ("select-tf-operator", "custom-operator")
"""No plain TFLite has these, so a reference that fails at one is not to blame."""
_ADVICE_TO_REPRODUCE = re.compile(r"(?m)^`farm repro[` ].*\n")
"""It is of no help once the fault turns out not to be the delegate's."""


def diagnose(result: Result, criteria: Criteria) -> Result:
    if not result.outcome.is_verdict:
        return result
    if result.outcome.is_failure and result.cause not in _SEEN_BY_FARM:
        result = with_stack_blame(_with_cause(result, Causes(criteria.causes)))
    if result.case.kind is Kind.TEST:  # A model's are counted in its graph.
        result = _with_fallback(result)
    return with_expectation(result, criteria.expectations)


def with_stack_blame(failure: Result) -> Result:
    """The cause stays as it is, since diffs, gates and known failures go by it."""
    return failure if failure.blame else replace(failure, blame=blame_by_stack(failure))


def _with_cause(failure: Result, causes: Causes) -> Result:
    found = causes.of(failure)
    if causes.given_up:
        failure = replace(failure, details={**failure.details, "given_up": causes.given_up})
    if not found:
        if failure.details.get("stage") == "create":  # No model can reproduce that.
            return replace(failure, details={**failure.details, "because": NOT_CREATED.id})
        return failure
    details = {**failure.details, "evidence": found.evidence} if found.evidence else failure.details
    blame = found.cause.blame or failure.blame
    if is_contracted(failure.cause):
        blame = blame if found.cause.id in _IN_THE_MODEL else failure.blame
        return replace(failure, blame=blame, details={**details, "because": found.cause.id})
    if failure.case.kind is Kind.MODEL and blame is not failure.blame:
        failure = replace(failure, output=_ADVICE_TO_REPRODUCE.sub("", failure.output))
    return replace(failure, cause=found.cause.id, blame=blame, details=details)


def _with_fallback(result: Result) -> Result:
    refused = refused_operators(result.output)
    if refused:
        result = replace(result, details={**result.details, "refused_ops": refused})
    ran_elsewhere = was_bypassed(result.output) or lacked_backend(
        result.output, result.cell.backend
    )
    if result.outcome is Outcome.PASSED and (refused or ran_elsewhere):
        result = replace(result, flags=(*result.flags, Flag.FALLBACK))
    return result
