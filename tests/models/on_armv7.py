"""Models on armv7, with the runtime that farm brings."""

import shutil

from tests.demo.delegates import example_delegate
from tests.project import target

PLATFORM = "linux-armv7"


def run_models(project, machine, tflite, **models):
    """Through a delegate whose TANH is wrong. Gives the run, and the version that it saw."""
    for folder in ("bundle", "models"):
        (project.folder / folder).mkdir()
    shutil.copy(example_delegate(PLATFORM, "wrong-tanh"), project.folder / "bundle")
    for name, model in models.items():
        (project.folder / f"models/{name}.tflite").write_bytes(model)
    project.configure(
        {"rpi2": target(machine, PLATFORM, backends=["CpuAcc"])},
        bundle={"path": "bundle", "tests": []},
        delegate="libexample.so",
        models=["models/*"],
        tflite=[tflite],
        timeout="5m",
    )
    run = project.run()
    assert run.causes == []
    [cell] = [cell for cell in run.report["cells"] if cell["backend"] == "CpuAcc"]
    return run, cell["observed"]["tflite"]
