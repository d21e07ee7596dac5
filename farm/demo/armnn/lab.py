"""Making the lab with the real Arm NN: its bundles, models, board and configs."""

import shutil
from collections.abc import Sequence
from pathlib import Path

from farm.boards import BoardSpec, create_board
from farm.core.errors import RuntimeFault
from farm.core.platforms import Platform
from farm.debian import Progress
from farm.demo.armnn import packages
from farm.demo.armnn.building import ArmnnBuild
from farm.demo.armnn.configs import write_configs
from farm.demo.folder import ARMNN_LAB, LabFolder, fingerprint, one_at_a_time, open_lab_folder
from farm.demo.lab import MODEL_SOURCES
from farm.fetching import provide_model_libraries
from farm.models.runtimes import provide_runtime

WHEELS = ("2.7", "2.9")
"""The versions of TFLite that come from PyPI. They have no C++ API, so they run only models."""
DEBIAN_TFLITE = packages.TFLITE.rpartition(".")[0]

_PLATFORM = Platform.LINUX_AARCH64
_BOARD = BoardSpec(
    architecture="arm64",
    cores=2,
    megabytes=1024,
    suite=packages.SUITE,
    packages=packages.LIBRARIES,
)


def create_armnn_lab(folder: Path, progress: Progress, only: Sequence[str] | None = None) -> Path:
    """As `create_lab`. `only` keeps some of the tests' files, as for `ArmnnBuild.unit_tests`."""
    progress = one_at_a_time(progress)
    with open_lab_folder(folder.absolute(), progress, ARMNN_LAB) as lab:
        # Whatever can be missing comes first, and not after minutes of compiling.
        build = ArmnnBuild(progress)
        if not shutil.which("ssh"):
            raise RuntimeFault(
                "tool-missing", "the demo reaches its board with ssh. Install openssh-client."
            )
        provide_model_libraries()
        board = create_board(lab.root / "board", "rpi4", _BOARD, progress)
        for version in WHEELS:
            provide_runtime(version, _PLATFORM, progress)

        delegate = build.delegate()
        # With TFLite's library in a bundle, that would be the runtime. The board has a copy.
        for version in WHEELS:
            _write_bundle(lab, version, [delegate])
        programs = [build.unit_tests(only), build.model_runner()]
        _write_bundle(lab, DEBIAN_TFLITE, [delegate, build.tflite_library(), *programs])

        lab.make("models", fingerprint(*MODEL_SOURCES), _write_models)
        write_configs(lab, board, WHEELS, DEBIAN_TFLITE, slots=_BOARD.cores)
        return lab.root / "farm.yaml"


def _write_bundle(lab: LabFolder, version: str, files: Sequence[Path]) -> None:
    def fill(bundle: Path) -> None:
        bundle.mkdir()
        for file in files:
            shutil.copy(file, bundle)

    lab.make(f"builds/{_PLATFORM}/tflite-{version}", fingerprint(*files), fill)


def _write_models(folder: Path) -> None:
    provide_model_libraries()
    from farm.demo.networks import write_armnn_models

    folder.mkdir()
    write_armnn_models(folder)
