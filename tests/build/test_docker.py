"""Builds and targets in the containers of a real Docker engine."""

import json
import re
import subprocess
from io import BytesIO
from pathlib import Path

import pytest

from tests.lab.daemon import LOOPBACK, reserved_port
from tests.lab.docker import BASE
from tests.lab.host import program
from tests.project import eventually, target

pytestmark = pytest.mark.xdist_group("docker")

DOCKERFILES = sorted((Path(__file__).parents[2] / "dockerfiles").iterdir())


def test_a_user_s_own_image_is_used_and_a_killed_build_leaves_no_container(docker, project):
    (project.folder / "src").mkdir()
    build = {"source": "src", "command": "echo with $CC; exec sleep 300", "image": BASE}
    project.configure({"desk": target()}, build=build)
    process = project.start("build", "--show-output")
    eventually(lambda: "with x86_64-linux-gnu-gcc" in process.stderr.readline())
    process.kill()
    process.communicate()
    eventually(lambda: docker.containers() == [])


def test_a_container_is_a_target(docker, project):
    project.bundle("scripted")
    with reserved_port() as port:
        absent = target(docker, image=f"{LOOPBACK}:{port}/absent")
        box = {**target(), "transport": "docker", "image": BASE, "env": {"CRASH_AT": "two"}}
        project.configure({"box": box | {"slots": 2}, "absent": absent})
        run = project.run("--backend", "CpuRef")
    assert run.outcomes == {"one": "passed", "two": "crashed", "four": "passed", "five": "passed"}
    assert (run.causes, docker.containers()) == (["image-missing"], [])


def test_a_user_with_no_name_gets_a_workdir_by_number(docker, project):
    project.configure({"box": {**target(), "transport": "docker", "image": BASE}}, bundle=None)
    assert project.farm("exec", "box", "pwd").stdout.split("/")[3].strip() == "farm-0"


def test_an_image_without_a_shell_is_no_lost_device(docker, project):
    dockerfile = BytesIO(b"FROM scratch\nLABEL a=b\n")
    list(docker.api.build(fileobj=dockerfile, tag="empty", forcerm=True))
    project.bundle("scripted")
    image = docker.api.inspect_image("empty")["Id"]
    project.configure({"box": {**target(), "transport": "docker", "image": image}})
    [problem] = project.run().report["problems"]
    assert problem["cause"] == "container-failed" and "needs an `sh`" in problem["message"]
    eventually(lambda: docker.containers() == [])


@pytest.mark.parametrize("file", DOCKERFILES, ids=lambda file: file.stem)
def test_each_dockerfile_parses_and_passes_shellcheck(docker, file):
    text = file.read_text()
    # The engine parses every stage, and builds none after the one that it is asked for.
    first_stage = text.replace("FROM ${BASE}", "FROM scratch AS parsed\nLABEL a=b\nFROM ${BASE}")
    news = docker.api.build(fileobj=BytesIO(first_stage.encode()), target="parsed", forcerm=True)
    assert "Successfully built" in json.dumps([each.decode() for each in news])

    arguments = re.findall(r"^ARG (.*)", text, re.MULTILINE)
    commands = re.findall(r"^RUN ((?:.*\\\n)*.*)", text, re.MULTILINE)
    script = "\n".join([*(f"export {each}" for each in arguments), *commands])
    assert commands
    shellcheck = [program("shellcheck", "shellcheck"), "--shell=sh", "-"]
    checked = subprocess.run(shellcheck, input=script, capture_output=True, text=True)
    assert (checked.returncode, checked.stdout) == (0, "")
