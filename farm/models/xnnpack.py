"""Whether a runtime has XNNPACK as a default delegate, which its version does not tell."""

import numpy as np

from farm.models.builder import Operator, Tensor, build_model
from farm.models.execution import Executor, Trial


def applies_no_xnnpack(executor: Executor) -> bool:
    """Every XNNPACK takes a float ADD."""
    operand = Tensor((1,))
    model = build_model([Operator("ADD", [operand, operand], Tensor((1,)), "AddOptions")])
    [run] = executor.delegated([Trial(model, [np.ones(1, "float32")])])
    return not (run.partitions or run.failure)
