"""Logs that somebody else's run of a test binary left, as they were saved or pasted."""

from farm.suites.logs.reading import read_runs
from farm.suites.logs.runs import LoggedCase, LoggedRun
from farm.suites.logs.text import clean_lines

__all__ = ["LoggedCase", "LoggedRun", "clean_lines", "read_runs"]
