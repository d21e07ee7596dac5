"""From a config and a selection to a stored run: plan, batches, devices, events."""

from farm.engine.controller import Controller
from farm.engine.plan import Plan, make_plan

__all__ = ["Controller", "Plan", "make_plan"]
