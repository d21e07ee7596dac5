"""One demo lab for the whole test session, which pytest-xdist's workers share."""

import os
import shutil
from pathlib import Path

import pytest

from farm.demo import create_lab


def shared_lab(tmp_path_factory: pytest.TempPathFactory) -> Path:
    """The lab's folder, to read only. The first caller builds it, while the others wait."""
    session = tmp_path_factory.getbasetemp()
    if "PYTEST_XDIST_WORKER" in os.environ:
        session = session.parent
    return create_lab(session / "shared-lab", lambda message: None).parent


def private_lab(tmp_path_factory: pytest.TempPathFactory) -> Path:
    """A copy of the lab's folder, to change or to run farm in."""
    copy = tmp_path_factory.mktemp("lab")
    shutil.copytree(shared_lab(tmp_path_factory), copy, symlinks=True, dirs_exist_ok=True)
    return copy
