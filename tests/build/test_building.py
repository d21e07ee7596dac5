"""`farm build`, with this machine's compilers."""

import json
import shutil
import signal
import subprocess
import sys
import threading
from pathlib import Path

import pytest

from farm.cli import main
from farm.config import load_config
from farm.core.errors import UsageError
from farm.engine import make_plan
from farm.runs.reruns import request_rest
from farm.store import Store
from tests.lab.host import program
from tests.project import NATIVE, eventually, target
from tests.runs.hanging import is_gone

COPY = 'cp DelegateUnitTests "$FARM_OUT"; echo "$TFLITE_VERSION" >>"$FARM_SHARED/../../../../count"'


@pytest.fixture
def lab(project):
    """Its source is a test binary that is built already."""
    source = project.folder / "src"
    shutil.move(project.bundle("scripted") / "delegate", source)
    shutil.rmtree(project.folder / "builds")

    def configure(command=COPY, targets=None, build=None, **keys):
        build = {"source": "src", "command": command, **(build or {})}
        project.configure(targets or {"desk": target(), "twin": target()}, build=build, **keys)

    project.set = configure
    project.build = lambda *arguments: project.farm("build", "--no-docker", *arguments)
    project.output = project.folder / f"builds/{NATIVE}/2.7"
    return project


def test_each_bundle_is_built_once_and_again_only_after_a_change(lab):
    lab.set(tflite=["2.5", "2.7", "2.9"], overrides=[{"when": {"tflite": "2.5"}, "skip": "old"}])
    assert lab.build().stdout == "2 built, 0 current, 0 failed.\n"
    (lab.folder / "src/DelegateUnitTests").touch()
    assert lab.build().stdout == "0 built, 2 current, 0 failed.\n"
    (lab.folder / "src/new.h").write_text("")
    assert lab.build("--tflite", "2.9").stdout == "1 built, 0 current, 0 failed.\n"
    lab.set(COPY + "; :", tflite=["2.9"])
    assert lab.build().stdout == "1 built, 0 current, 0 failed.\n"
    assert (lab.folder / "count").read_text().split() == ["2.7", "2.9", "2.9", "2.9"]
    assert (lab.output / "farm-model-runner").stat().st_mode & 0o100


def commit_all(source: Path) -> str:
    git = ["git", "-C", source, "-c", "user.name=farm", "-c", "user.email=farm@localhost"]
    for command in (["init", "-q"], ["add", "."], ["commit", "--allow-empty", "-qm", "Work"]):
        subprocess.run([*git, *command], check=True)
    return subprocess.check_output([*git, "rev-parse", "--short=12", "HEAD"], text=True).strip()


def test_a_bundle_of_uncommitted_files_gets_their_commit_once_they_have_one(lab):
    def built_from() -> str:
        assert lab.build().status == 0
        return json.loads((lab.output / "farm-build.json").read_text())["source"]

    lab.set()
    source = lab.folder / "src"
    (source / "kernel.h").write_text("")
    assert built_from().startswith("contents ")
    first = commit_all(source)
    assert built_from() == first
    (source / "kernel.h").write_text("// Changed.")
    assert built_from() == f"{first} with changes"
    assert "1 current" in lab.build().stdout
    second = commit_all(source)
    assert built_from() == second
    commit_all(source)
    assert "1 current" in lab.build().stdout


def test_a_run_builds_first_and_its_report_names_the_revision(lab):
    revision = commit_all(lab.folder / "src")
    lab.set(targets={"desk": target()}, bundle={"path": "out/{tflite}.tar.gz"})
    run = lab.run("--build", "--no-docker")
    observed = run.report["cells"][0]["observed"]
    assert (run.status, observed["source"], observed["command"]) == (0, revision, COPY)
    assert revision in lab.farm("report").stdout
    assert "1 current" in lab.build().stdout


@pytest.mark.parametrize(
    ("command", "words"),
    [
        ('touch "$FARM_OUT/half"; seq 100; exit 7', "exited with status 7. The end of"),
        ("true", "left nothing in $FARM_OUT"),
        ('touch "$FARM_OUT/libx.so"', "has no test binary 'DelegateUnitTests'"),
        (f'{COPY}; cp /usr/aarch64-linux-gnu/lib/libm.so.6 "$FARM_OUT"', "libm.so.6 for aarch64"),
    ],
)
def test_a_failed_build_leaves_the_last_bundle_and_is_not_tested(lab, command, words):
    program("aarch64-linux-gnu-g++", "g++-aarch64-linux-gnu")
    lab.set()
    lab.build()
    before = {file.name: file.read_bytes() for file in lab.output.iterdir()}
    lab.set(command)
    run = lab.run("--build", "--no-docker")
    assert (run.status, run.results) == (3, [])
    message = run.report["problems"][0]["message"]
    assert words in message and message.endswith("\n99\n100") == ("seq" in command)
    assert {file.name: file.read_bytes() for file in lab.output.iterdir()} == before


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_an_interrupted_build_stops_its_command_and_shows_its_log(lab, number):
    pid = lab.folder / "pid"
    lab.set(f"{COPY}; echo half way; echo $$ >{pid}; exec sleep 300")
    process = lab.start("build", "--no-docker")
    eventually(lambda: pid.exists() and pid.read_text())
    eventually(lambda: "half" in next(lab.folder.glob(".farm/build/*.log")).read_text())
    process.send_signal(number)
    _, stderr = process.communicate()
    assert process.returncode == 128 + number
    assert "It was interrupted." in stderr and "half way" in stderr
    assert not lab.output.exists()
    eventually(lambda: is_gone(Path("/proc", pid.read_text().strip())))


def test_a_bundle_that_farm_did_not_build_is_kept(lab):
    lab.output.mkdir(parents=True)
    (lab.output / "precious").touch()
    lab.set()
    refused = lab.build()
    assert refused.status == 1 and "--force" in refused.stderr
    assert (lab.output / "precious").exists()
    assert lab.build("--force").status == 0
    assert json.loads((lab.output / "farm-build.json").read_text())["command"] == COPY


def test_two_builds_cannot_share_a_path(lab):
    lab.set(tflite=["2.7", "2.9"], bundle={"path": "out"})
    done = lab.build()
    assert done.status == 2 and "would both go to" in done.stderr


def test_with_no_engine_it_points_to_the_flag(lab, monkeypatch):
    monkeypatch.setenv("DOCKER_HOST", f"unix://{lab.folder}/absent.sock")
    lab.set(targets={"box": {**target(), "transport": "docker", "image": "any"}})
    done = lab.farm("build")
    assert done.status == 3 and "nothing answers" in done.stderr and "--no-docker" in done.stderr
    lab.build()
    assert lab.run().causes == ["no-engine"]


def test_a_symlink_stays_and_read_only_folders_are_replaced(lab):
    lab.output.parent.mkdir(parents=True)
    lab.output.symlink_to(lab.folder / "disk/bundle")
    lab.set(f'{COPY}; cd "$FARM_OUT"; mkdir lib; touch lib/x; chmod a-w lib .')
    plain = ["setpriv", "--bounding-set=-dac_override"] * (lab.folder.stat().st_uid == 0)
    for _ in range(2):
        farm = [*plain, sys.executable, "-m", "farm", "build", "--no-docker", "--force"]
        subprocess.run(farm, cwd=lab.folder, check=True)
    assert lab.output.is_symlink() and (lab.output / "lib/x").exists()
    assert not list(lab.folder.glob("**/.farm-[bo]*"))


def test_not_even_force_deletes_the_source(lab):
    lab.set(bundle={"path": "src"})
    done = lab.build("--force")
    assert done.status == 1 and "would delete" in done.stderr


def test_each_build_has_its_own_work_folder_and_sees_the_source_as_it_is_then(lab):
    command = f'{COPY}; cp -n flags "$FARM_WORK"; cp "$FARM_WORK/flags" "$FARM_OUT"; echo 2 >flags'
    (lab.folder / "src/flags").write_text("1\n")
    lab.set(command, {name: target(bundle={"path": name}) for name in "ab"})
    lab.build()
    assert [(lab.folder / name / "flags").read_text() for name in "ab"] == ["1\n", "2\n"]
    a, b = (json.loads((lab.folder / name / "farm-build.json").read_text()) for name in "ab")
    assert a["source"] != b["source"]


def test_a_second_build_says_that_it_waits_and_can_be_interrupted(lab):
    lab.set("exec sleep 300", tflite=["2.7", "2.9"])
    with lab.start("build", "--no-docker") as first:
        try:
            assert "building" in first.stderr.readline()
            with lab.start("build", "--no-docker", "--tflite", "2.9") as second:
                said = second.stderr.readline()
                second.send_signal(signal.SIGINT)
                assert (second.wait(30), "another `farm build`" in said) == (130, True)
        finally:
            first.terminate()


def test_ctrl_c_does_not_wait_for_an_image(lab, monkeypatch):
    ended, made = threading.Event(), threading.Event()

    def make_image(job, progress):
        signal.pthread_kill(threading.main_thread().ident, signal.SIGINT)
        ended.wait(30)
        made.set()

    monkeypatch.setattr("farm.build.images.docker_toolchain", make_image)
    monkeypatch.setattr("farm.targets.docker.engine.engine", lambda: None)
    lab.set()
    assert main(["--config", str(lab.folder / "farm.yaml"), "build"]) == 130
    assert not made.is_set()
    ended.set()


def test_a_resumed_run_does_not_test_the_bundle_from_before_a_failed_build(lab):
    shutil.copytree(lab.folder / "src", lab.output)
    (lab.output / "farm-build.json").write_text('{"key": "old"}')
    lab.set("false")
    lab.run("--build", "--no-docker")
    config = load_config(lab.folder / "farm.yaml")
    with Store(lab.folder / ".farm") as store:
        with pytest.raises(UsageError, match="farm build"):
            request_rest(config, store.load(), store.load)
        lab.output.touch()
        assert make_plan(request_rest(config, store.load(), store.load)).workloads


def test_a_run_s_deadline_holds_for_its_builds(lab):
    lab.set("exec sleep 300")
    done = lab.farm("run", "--build", "--no-docker", "--deadline", "1s")
    assert done.status == 3 and "before the builds were done" in done.stderr
