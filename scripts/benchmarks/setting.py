"""A project whose bundle holds cases.cpp."""

import shutil
from pathlib import Path

from tests.lab.compilers import build_doctest
from tests.project import Project, target


def add_cases(bundle: Path) -> Path:
    bundle.mkdir(parents=True, exist_ok=True)
    binary = build_doctest([Path(__file__).with_name("cases.cpp")], flags=["-O2", "-s"])
    return Path(shutil.copy(binary, bundle))


def configure(folder: Path, machine, env: dict, tflite=("2.7",), **keys) -> dict:
    """Gives the target's keys."""
    add_cases(folder / "bundle-2.7")
    board = target(machine, backends=["CpuRef"], env=env, **keys)
    Project(folder).configure(
        {"board": board}, bundle={"path": "bundle-{tflite}"}, tflite=[*tflite]
    )
    return board


def by_hand(folder: Path, env: dict) -> str:
    """The shell command that runs them without farm."""
    variables = " ".join(f"{name}={value}" for name, value in env.items())
    return f"{variables} {folder}/bundle-2.7/DelegateUnitTests"
