"""MediaPipe's models under XNNPACK, which computes them correctly."""

import shutil

import pytest

from farm.bundles.cache import cached_folder
from farm.config import ModelSource
from farm.core.platforms import Platform
from farm.core.results import Blame
from farm.models.bundle import load_model
from farm.models.locating.part_runner import PartRunner
from farm.models.locating.search import Location, locate
from farm.models.locating.symptoms import WrongOutput
from farm.models.runtimes.wheels import install_wheels
from tests.models.desk import Desk
from tests.models.executors import local_executor


@pytest.fixture(scope="module")
def models():
    def fill(folder):
        wheel = folder / "wheel"
        wheel.mkdir()
        platform = Platform("linux-x86_64")
        install_wheels(["mediapipe==0.10.14"], "3.9", platform, wheel, dependencies=False)
        for model in list(wheel.rglob("*.tflite")):
            model.rename(folder / model.name)
        shutil.rmtree(wheel)

    return cached_folder("tests/mediapipe-0.10.14", fill)


@pytest.mark.parametrize(
    "name",
    [
        *("face_detection_full_range_sparse", "face_detection_short_range", "face_landmark"),
        *("hand_landmark_full", "hand_landmark_lite", "hand_recrop", "iris_landmark"),
        *("palm_detection_full", "palm_detection_lite", "pose_detection", "pose_landmark_full"),
    ],
)
def test_none_is_called_wrong(tmp_path, models, name):
    verdict = Desk(tmp_path, delegate="xnnpack", tflite="2.9").judge(models / f"{name}.tflite")
    assert verdict.cause is None, verdict.output
    assert verdict.details["delegated_ops"] > 0.9 * verdict.details["total_ops"]


@pytest.mark.parametrize(
    "name", ["face_landmark_with_attention", "selfie_segmentation", "selfie_segmentation_landscape"]
)
def test_a_custom_operator_is_not_the_delegate_s_fault(tmp_path, models, name):
    verdict = Desk(tmp_path, delegate="xnnpack", tflite="2.9").judge(models / f"{name}.tflite")
    assert (verdict.cause, verdict.blame) == ("reference-failed", Blame.TFLITE)
    assert "unresolved custom op" in verdict.output


def test_every_operator_of_one_can_be_cut_out_and_is_right(tmp_path, models):
    model = load_model(ModelSource("face", models / "face_detection_short_range.tflite"))
    symptom = WrongOutput(None)
    with local_executor(tmp_path, "2.9", "xnnpack") as executor:
        part_runner = PartRunner(model.graph, model.inputs, executor, budget=120)
        location = locate(part_runner, symptom, model.graph.operators, deepest=2, progress=print)
    assert (location, len(symptom.checked)) == (Location(), 90)
