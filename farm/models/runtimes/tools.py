from farm.tools import run_tool

__all__ = ["run_tool"]
