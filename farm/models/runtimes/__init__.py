"""Fetching TFLite, and a Python to run it in."""

from farm.models.runtimes.providing import Runtime, provide_runtime

__all__ = ["Runtime", "provide_runtime"]
