"""The Android image cannot be built without the network, so this runs its download step alone."""

import re
import subprocess
from pathlib import Path

import pytest

DOCKERFILE = Path(__file__).parents[2] / "dockerfiles/android.Dockerfile"


@pytest.mark.parametrize(
    ("release", "archive"),
    [("r20b", "android-ndk-r20b-linux-x86_64.zip"), ("r26d", "android-ndk-r26d-linux.zip")],
)
def test_the_name_of_the_ndk_s_archive(release, archive):
    step = re.search(r"ARG NDK=.*?\nRUN (.*?)\n\n", DOCKERFILE.read_text(), re.DOTALL)[1]
    script = f'NDK={release}; curl() {{ echo "$@"; false; }}\n{step}'
    done = subprocess.run(["sh", "-c", script], capture_output=True, text=True)
    assert done.stdout.endswith(f"/{archive}\n")
