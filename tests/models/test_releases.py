import pytest

from farm.core.platforms import Platform
from farm.models.runtimes.releases import find_release

X86, ARM = Platform.LINUX_X86_64, Platform.LINUX_AARCH64


@pytest.mark.parametrize(
    ("label", "platform", "python", "requirements"),
    [
        ("2.3.1", X86, "3.8", ["tflite-runtime==2.3.1.*", "tensorflow-cpu==2.3.1.*"]),
        ("2.10", X86, "3.9", ["tflite-runtime==2.10.*", "tensorflow-cpu==2.10.*"]),
        ("2.14", ARM, "3.9", ["tflite-runtime==2.14.*", "tensorflow-cpu-aws==2.14.*"]),
        ("2.15", X86, "3.11", ["tensorflow-cpu==2.15.*"]),
        ("2.16", ARM, "3.11", ["tensorflow==2.16.*"]),
        ("2.12", Platform.LINUX_ARMV7, "3.9", ["tflite-runtime==2.12.*"]),
        ("2.13", Platform.LINUX_ARMV7, "3.11", ["tflite-runtime==2.13.*"]),
        ("litert", ARM, "3.11", ["ai-edge-litert"]),
        ("litert-2.1", X86, "3.11", ["ai-edge-litert==2.1.*"]),
    ],
)
def test_a_label_names_its_python_and_wheels(label, platform, python, requirements):
    release = find_release(label, platform)
    assert release.python == python
    assert [wheel.requirement for wheel in release.wheels] == requirements
