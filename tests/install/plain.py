"""A plain install of this checkout: a Python that has only what `pip install .` would bring."""

import os
import subprocess
import sys
import tomllib
from importlib import metadata
from pathlib import Path

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

ROOT = Path(__file__).parents[2]
PROJECT = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]


def names_of(requirements):
    """Of those that apply to this Python."""
    parsed = map(Requirement, requirements)
    wanted = (each for each in parsed if not each.marker or each.marker.evaluate({"extra": ""}))
    return {canonicalize_name(each.name) for each in wanted}


def link_plain_install(folder):
    """Links to the installed packages take no download and no compiling."""
    names, ahead = set(), names_of(PROJECT["dependencies"])
    while ahead:
        names.add(name := ahead.pop())
        ahead |= names_of(metadata.requires(name) or ()) - names
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", folder], check=True)
    [site] = folder.glob("lib/*/site-packages")
    for distribution in map(metadata.distribution, names):
        for top in {file.parts[0] for file in distribution.files} - {"..", "__pycache__"}:
            (site / top).symlink_to(distribution.locate_file(top))
    (site / "farm").symlink_to(ROOT / "farm")
    return folder / "bin/python"


def environment_for(index, cache):
    """With no other source of packages than `index`."""
    kept = {k: v for k, v in os.environ.items() if not k.startswith(("PIP_", "UV_"))}
    settings = {"PIP_CONFIG_FILE": os.devnull, "PIP_RETRIES": "0", "PIP_INDEX_URL": index}
    return {**kept, **settings, "FARM_CACHE": str(cache)}
