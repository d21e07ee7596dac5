"""What will not work is said before anything is sent."""

import shutil
import subprocess
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

import pytest

from tests.lab.compilers import compile_cxx
from tests.lab.daemon import reserved_port
from tests.lab.host import with_private_mounts
from tests.project import NATIVE, target


def rewrite(file, old, new):
    assert old in file.read_bytes() and len(old) == len(new)
    file.write_bytes(file.read_bytes().replace(old, new))


def test_a_library_and_versions_that_the_device_lacks(project, machine):
    binary = project.bundle("scripted") / "delegate/DelegateUnitTests"
    rewrite(binary, b"GLIBC_2.34", b"GLIBC_2.99")
    rewrite(binary, b"GLIBCXX_3.4.21", b"GLIBCXX_3.4.99")
    rewrite(binary, b"libgcc_s.so.1", b"libgone.so.10")
    keys = target(machine)
    project.configure({"board": keys})
    run = project.run()
    messages = sorted(problem["message"] for problem in run.report["problems"])
    assert sorted(run.causes) == ["glibc-too-old", "glibc-too-old", "missing-library"]
    assert messages[0].startswith("DelegateUnitTests needs GLIBC 2.99; ")
    assert " has 2.3" in messages[0] and " has 3.4.3" in messages[1]
    assert messages[2].startswith("DelegateUnitTests needs libgone.so.10, which is neither")
    assert not (machine.host_path(keys["workdir"]) / "bundles").exists()


def test_the_cpu_the_loader_and_the_launcher(project):
    project.bundle("scripted", "linux-aarch64")
    arm = {"path": "builds/linux-aarch64/2.7"}
    binary = project.bundle("scripted") / "delegate/DelegateUnitTests"
    rewrite(binary, b"/lib64/ld-linux-x86-64.so.2", b"/system/bin/linker64\0\0\0\0\0\0\0")
    project.configure(
        {
            "mislabelled": target(bundle=arm),
            "bare": target(platform="linux-aarch64", launcher=["nice", "-n", "5"]),
            "android": target(),
            "launcherless": target(launcher=["no-such-emulator"]),
            "own-loader": target(launcher=["/lib64/ld-linux-x86-64.so.2"]),
            "unchecked": target(preflight=False),
        }
    )
    assert project.farm("doctor", "--target", "unchecked").status == 0
    run = project.run()
    assert {each["target"]: each["cause"] for each in run.report["problems"]} == {
        "mislabelled": "wrong-cpu",
        "bare": "wrong-cpu",
        "android": "missing-loader",
        "launcherless": "tool-missing",
        "unchecked": "cannot-start",
    }
    assert {each["target"] for each in run.results} == {"own-loader"}


def test_no_alarm_for_what_only_the_env_the_bundle_or_the_loader_supplies(project):
    bundle, root = project.bundle("scripted"), project.folder / "root"
    root.mkdir()
    (root / "wrap").touch(0o755)
    shutil.copy(shutil.which("true"), root / "libown.so.100")
    shutil.copytree(bundle, project.folder / "own")
    binary = project.folder / "own/delegate/DelegateUnitTests"
    rewrite(binary, b"libgcc_s.so.1", b"libown.so.100")
    rewrite(binary, b"libc.so.6", b"libc.so\0\0")
    with TemporaryDirectory(dir="/tmp", prefix="") as short:
        Path(short, "r").symlink_to(root)
        loader = f"{short}/r/ld-musl".encode()
        (root / "ld-musl").touch()
        rewrite(binary, b"/lib64/ld-linux-x86-64.so.2", loader.ljust(27, b"\0"))
        project.configure(
            {
                "on-its-path": target(launcher=["wrap"], env={"PATH": f"{root}:/usr/bin:/bin"}),
                "relative": target(launcher=["tools/wrap"]),
                "own-libc": target(bundle={"path": "own"}),
            }
        )
        done = project.farm("doctor")
    assert done.status == 0, done.stdout


def armnn_with(bundle, *factories):
    """A libarmnn.so with the classes by which Arm NN's backends are known."""
    source = bundle.parent / f"{'-'.join(factories)}.cpp"
    classes = (f"struct {n} {{ virtual ~{n}(); }}; {n}::~{n}() {{}}" for n in factories)
    source.write_text(f"namespace armnn {{ {' '.join(classes)} }}")
    shutil.copy(compile_cxx([source], NATIVE, ["-shared", "-fPIC", "-s"]), bundle / "libarmnn.so")


def test_a_missing_backend_is_one_finding_and_the_others_run(project, adbd):
    armnn_with(project.bundle("scripted"), "RefWorkloadFactory", "ClWorkloadFactory")
    project.configure({"phone": target(adbd, backends=["CpuRef", "CpuAcc", "GpuAcc"])})
    run = project.run()
    assert (run.status, run.causes) == (3, ["backend-missing", "no-opencl"])
    held = {r["name"]: (r["cause"], r["blame"]) for r in run.results if r["outcome"] != "passed"}
    assert held == {"three": ("backend-missing", "bundle"), "six": ("no-opencl", "device")}
    project.configure(
        {"phone": target(adbd, backends=["CpuAcc", "GpuAcc"])},
        overrides=[{"when": {"backend": "GpuAcc"}, "skip": "no driver yet"}],
    )
    said = project.farm("doctor").stdout
    assert "-DARMCOMPUTENEON=1" in said and "no-opencl" not in said


@pytest.mark.parametrize(
    ("options", "words"), [("noexec", "mounted noexec"), ("size=2m", "and 2 are free")]
)
def test_a_workdir_that_cannot_run_or_hold_it(project, options, words):
    (project.bundle("scripted") / "data").write_bytes(bytes(3_000_000))
    disk = project.folder / "disk"
    disk.mkdir()
    project.configure({"desk": target(workdir=str(disk))})
    for command in ("run", "doctor"):
        mount = ["mount", "-t", "tmpfs", "-o", options, "tmpfs", disk]
        farm = with_private_mounts([mount], [sys.executable, "-m", "farm", command])
        done = subprocess.run(farm, cwd=project.folder, capture_output=True, text=True)
        assert done.returncode == 3
        assert words in " ".join(done.stdout.split())


def test_the_doctor_sees_the_whole_lab_and_runs_nothing(project, sshd, adbd):
    project.bundle("scripted")
    phone = target(adbd, env={"CRASH_AT": "start"})
    with reserved_port() as port:
        targets = {"phone": phone, "dead": target(sshd, port=port), "board": target(sshd)}
        project.configure(targets, tflite=["2.7", "2.9"])
        done = project.farm("doctor")
    assert done.status == 3
    assert "dead on 127.0.0.1: unreachable" in done.stdout
    assert "board 2.9 on 127.0.0.1: bundle-missing" in done.stdout
    well = project.farm("doctor", "--target", "phone,board", "--tflite", "2.7")
    assert (well.status, well.stdout.count("ok  ")) == (0, 2)
    assert not (adbd.host_path(phone["workdir"]) / "bundles").exists()
    assert not (project.folder / ".farm").exists()
