"""The user's mirror of PyPI. pip and uv have settings of their own, and either's will do for both.

An address may hold a password, so it travels in the environment and never on a command line.
"""

import ast
import os
import sys
import tomllib
from contextlib import suppress
from pathlib import Path

from farm.tools import ToolFailed, run_tool

PIP = (sys.executable, "-P", "-m", "pip", "--disable-pip-version-check")


def pip_environment() -> dict[str, str]:
    # These two are about what the user installs, and farm only downloads.
    env = {**os.environ, "PIP_CONSTRAINT": os.devnull, "PIP_REQUIRE_VIRTUALENV": "0"}
    if index := _index_of_pip() or _index_of_uv():  # A download reads no `install` section.
        env["PIP_INDEX_URL"] = index
    return env


def uv_environment() -> dict[str, str]:
    env = dict(os.environ)
    if not _index_of_uv() and (index := _index_of_pip()):
        env["UV_DEFAULT_INDEX"] = index
    return env


def _index_of_pip() -> str | None:
    try:
        listing = run_tool(
            [*PIP, "config", "list"],
            purpose="read pip's settings",
            cause="download-failed",
            timeout=120,
            only_stdout=True,
        )
    except ToolFailed:
        return None
    settings = dict(line.split("=", 1) for line in listing.splitlines() if "=" in line)
    for section in (":env:", "download", "install", "global"):
        if quoted := settings.get(f"{section}.index-url"):
            return str(ast.literal_eval(quoted))
    return None


def _index_of_uv() -> str | None:
    if index := os.environ.get("UV_DEFAULT_INDEX") or os.environ.get("UV_INDEX_URL"):
        return index
    home = os.environ.get("XDG_CONFIG_HOME") or "~/.config"
    chosen = os.environ.get("UV_CONFIG_FILE")
    for file in [chosen] if chosen else [f"{home}/uv/uv.toml", "/etc/uv/uv.toml"]:
        with suppress(OSError, ValueError):  # uv itself reports a file that is wrong.
            settings = tomllib.loads(Path(file).expanduser().read_text())
            named = [each.get("url") for each in settings.get("index", []) if each.get("default")]
            named += [settings.get("pip", {}).get("index-url"), settings.get("index-url")]
            if index := next(filter(None, named), None):
                return str(index)
    return None
