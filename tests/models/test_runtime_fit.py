"""What `farm doctor` and a run say beforehand of the runtime that models need."""

import shutil

import pytest

from tests.demo.delegates import example_delegate
from tests.lab import Adbd, debian, phone_root
from tests.lab.compilers import compile_cxx
from tests.lab.host import run
from tests.lab.tflite_library import launcher, tflite_library
from tests.models.networks import chain
from tests.project import FIXTURES, NATIVE, target


def lay_out(project, machine=None, platform=NATIVE, tflite="2.9", settings=(), **keys):
    for folder in ("bundle", "models"):
        (project.folder / folder).mkdir(exist_ok=True)
    (project.folder / "bundle/notes.txt").touch()
    (project.folder / "models/net.tflite").write_bytes(chain(5))
    lab = {"delegate": "none", "bundle": {"path": "bundle", "tests": []}, **dict(settings)}
    board = target(machine, platform, backends=["CpuRef"], **keys)
    project.configure({"board": board}, models=["models/*"], tflite=[tflite], **lab)


def refusal(project, cause):
    """The one problem that a run has before it sends anything. doctor must name it too."""
    doctor, done = project.farm("doctor"), project.run()
    assert (done.status, done.causes, done.outcomes) == (3, [cause], {"net": "not_run"})
    message = done.report["problems"][0]["message"]
    assert doctor.status == 3 and " ".join(message.split()[:8]) in " ".join(doctor.stdout.split())
    assert not list(project.folder.glob(".farm/work/bundles/*"))
    return message


@pytest.fixture(scope="module")
def musl():
    """A device with a static busybox, whose only C library is Debian's musl."""
    packages = debian.unpacked("busybox-static", "musl")
    with Adbd() as device:  # It keeps the glibc that it has loaded.
        for folder in ("/lib64", "/lib", "/system/bin"):
            shutil.rmtree(device.host_path(folder))
            device.host_path(folder).mkdir()
        busybox = shutil.copy(min(packages.rglob("bin/busybox")), device.host_path("/system/bin"))
        for applet in set(run(busybox, "--list").split()) - {"busybox"}:
            device.host_path(f"/system/bin/{applet}").symlink_to("busybox")
        for name in ("libc.so", "ld-musl-x86_64.so.1"):
            shutil.copy(min(packages.rglob("libc.so")), device.host_path(f"/lib/{name}"))
        assert "musl libc" in run(*device.shell_command("/lib/libc.so 2>&1; true"))
        yield device


@pytest.mark.parametrize(
    ("platform", "tflite", "words"),
    [
        ("linux-armv7", "2.5", "2.7 to 2.12, and 2.14"),
        ("android-aarch64", "2.9", "Put libtensorflowlite_c.so in the bundle"),
        (NATIVE, "nightly", "names no published TFLite"),
    ],
)
def test_a_runtime_that_cannot_be_made(project, platform, tflite, words):
    lay_out(project, None, platform, tflite)
    assert words in refusal(project, "no-runtime")


def test_glibc_is_held_to_what_the_files_need_and_not_to_the_wheel_s_tag(project, tmp_path):
    (tmp_path / "versions").write_text("GLIBC_2.2.5 {}; GLIBC_2.17 {};")
    flags = ["-shared", f"-Wl,--version-script={tmp_path}/versions", "-nostdlib"]
    old = compile_cxx([FIXTURES / "empty.cpp"], NATIVE, flags, "libm.so.6")
    lay_out(project, env={"LD_LIBRARY_PATH": str(old.parent)})
    assert "needs GLIBC 2.27; board has 2.17" in refusal(project, "runtime-misfit")


def test_musl_cannot_load_farm_s_python(project, musl):
    lay_out(project, musl)
    message = refusal(project, "runtime-misfit")
    assert str(phone_root.LOADER) in message and "musl" in message


def test_musl_runs_a_bundle_s_tflite_only_through_the_loader_that_it_brings(project, musl):
    settings = {"delegate": "libexample.so"}
    lay_out(project, musl, tflite="own", settings=settings)
    shutil.copytree(tflite_library(), project.folder / "bundle/tflite", symlinks=True)
    shutil.copy(example_delegate(), project.folder / "bundle")
    assert str(phone_root.LOADER) in refusal(project, "no-runner")

    lay_out(project, musl, tflite="own", settings=settings, launcher=launcher("{bundle}/tflite"))
    assert project.farm("doctor").status == 0
    assert project.run().outcomes == {"net": "passed"}


def test_a_named_runtime_takes_the_place_of_farm_s_and_must_exist(project, musl):
    lay_out(project, musl, tflite="nightly", runtime="{bundle}/python")
    assert project.farm("doctor").status == 0
    lay_out(project, musl, tflite="nightly", runtime="/usr/bin/python3")
    assert "has no program /usr/bin/python3" in refusal(project, "runner-cannot-start")
