"""Models from the command line, with a bundle that brings its own TFLite library."""

import re
import shutil

from farm.core.platforms import Platform
from farm.models.running.native_runner import RUNNER_NAME, provide_native_runner
from tests.demo.delegates import example_delegate
from tests.lab.daemon import reserved_port
from tests.lab.tflite_library import launcher, tflite_library
from tests.models.networks import chain
from tests.project import NATIVE, target


def lay_out(project, machine=None, fault=None, odd_one="TANH", **keys):
    bundle = project.folder / "bundle"
    shutil.copytree(tflite_library(), bundle / "tflite", symlinks=True)
    shutil.copy(example_delegate(NATIVE, fault), bundle / "libexample.so")
    (project.folder / "models").mkdir()
    (project.folder / "models/net.tflite").write_bytes(chain(50, odd_one, at=25))
    keys = {"backends": ["CpuRef"], "launcher": launcher("{bundle}/tflite"), **keys}
    project.configure(
        {"board": target(machine, **keys)},
        bundle={"path": "bundle", "tests": []},
        delegate="libexample.so",
        models=["models/*"],
        tflite=["own"],
    )
    return bundle


def test_the_bundle_s_tflite_passes_a_model_and_locates_a_crash_over_adb(project, adbd):
    lay_out(project, adbd, "crashes-softmax", "SOFTMAX")
    (project.folder / "models/sound.tflite").write_bytes(chain(5))
    run = project.run()
    assert run.outcomes == {"net": "crashed", "sound": "passed"}
    assert run.result("sound")["details"]["delegated_ops"] == 5
    result = run.result("net")
    assert (result["cause"], result["blame"]) == ("delegate-crashed", "delegate")
    assert result["details"]["first_bad_op"] == {"index": 25, "name": "SOFTMAX"}
    assert re.match(r"\d+\.\d+\.\d+", run.report["cells"][0]["observed"]["tflite"])


def test_repro_goes_on_to_a_device_that_answers(project, sshd):
    with reserved_port() as port:
        devices = [{"name": "dead", "port": port}, {"name": "alive"}]
        lay_out(project, sshd, "wrong-tanh", devices=devices)
        assert project.farm("repro", "net", "-o", "models/small", "--anonymous").status == 0
    assert b"tensor" not in (project.folder / "models/small/model.tflite").read_bytes()


def test_a_bundle_s_own_runner_is_preferred(project):
    bundle = lay_out(project)
    built = provide_native_runner(Platform(NATIVE)).read_bytes()
    # It shows itself by a message that farm does not know.
    (bundle / RUNNER_NAME).write_bytes(built.replace(b"version\0", b"edition\0"))
    (bundle / RUNNER_NAME).chmod(0o755)
    run = project.run()
    assert (run.status, run.causes) == (3, ["runner-broken"])


def test_a_library_that_does_not_load_is_a_problem_and_no_model_s_fault(project):
    bundle = lay_out(project)
    needed = bundle / "tflite/libstdc++.so.6"
    needed.write_text("not a library")
    run = project.run()
    assert (run.status, run.outcomes) == (3, {"net": "not_run"})
    assert needed.name in run.report["problems"][0]["message"]
