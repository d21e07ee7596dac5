"""Other people's recordings of Arm NN, which the project does not carry."""

import os
from pathlib import Path

import pytest

_FOLDER = Path(os.environ.get("FARM_RECORDINGS", Path(__file__).parents[2] / "shared/recordings"))


def recording(name):
    if not (_FOLDER / name).is_file():
        pytest.skip(f"FARM_RECORDINGS names no folder with {name}")
    return _FOLDER / name
