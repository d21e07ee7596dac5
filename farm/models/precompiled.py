"""Models that only their delegate can run, such as those compiled for Edge TPU or Ethos-U."""

import re

from farm.models.execution import Failure, Stage

_UNRESOLVED = re.compile(r"unresolved custom op: ([\w-]+)")
_ACCELERATORS = {"edgetpu-custom-op": "Edge TPU", "ethos-u": "Ethos-U"}


def lacking_operator(failure: Failure | None) -> str | None:
    """The custom operator for want of which a run failed."""
    found = _UNRESOLVED.search(failure.reason) if failure else None
    return found[1] if found else None


def is_left_to_tflite(operator: str, delegated: Failure | None) -> bool:
    """Whether the delegate's run gives no sign that the operator is one of its own."""
    if delegated is None:
        return False
    if lacking_operator(delegated) or delegated.stage is Stage.LOAD:
        return True
    # It may have refused the graph for anything, even for that very operator.
    return delegated.stage is Stage.PREPARE and operator not in _ACCELERATORS


def wrong_delegate(operator: str) -> str | None:
    """What to say where the delegate left this operator, if it is an accelerator's program."""
    if operator not in _ACCELERATORS:
        return None
    return (
        f"The model is compiled for {_ACCELERATORS[operator]}, and the delegate did not take its "
        f"{operator}. TFLite offers that only to a delegate that allows dynamic tensors."
    )
