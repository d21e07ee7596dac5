"""Checking a bundle against a device, before anything is sent."""

from farm.targets.preflight.fit import backend_faults, misfits
from farm.targets.preflight.shadows import refuse_shadows
from farm.targets.preflight.symbols import symbol_faults

__all__ = ["backend_faults", "misfits", "refuse_shadows", "symbol_faults"]
