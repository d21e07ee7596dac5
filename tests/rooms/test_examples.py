"""The files in configs/lab, as read by systemd, by Compose and by farm. Nothing is started."""

import configparser
import json
import shlex
import shutil
import sys
from pathlib import Path

import click
import pytest

from farm import cli
from farm.build.compilers import conda_tools
from tests.lab.host import SYSTEM_PATH, program, run

ROOT = Path(__file__).parents[2]
EXAMPLES = ROOT / "configs/lab"
SERVER = "https://farm.example:8470"


@pytest.fixture(autouse=True)
def _in_a_lab_host_s_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("FARM_SERVER", SERVER)
    for name in ("server.pem", "server.key"):
        (tmp_path / name).touch()


def check_command(arguments: list[str]) -> None:
    name, *rest = arguments
    given = cli.farm.commands[name].make_context(name, rest, click.Context(cli.farm)).params
    if name == "serve":
        assert given["workers"] and given["tls_cert"]
    else:
        assert (name, given["name"], given["server"]) == ("worker", "room-b", SERVER)


@pytest.mark.parametrize("name", ["farm-server.service", "farm-worker@room-b.service"])
def test_systemd_takes_the_unit_and_farm_its_command(name, tmp_path):
    file = EXAMPLES / name.replace("room-b", "")
    shutil.copy(file, tmp_path)
    (tmp_path / ".local").mkdir()
    (tmp_path / ".local/bin").symlink_to(Path(sys.executable).parent)
    env = {"HOME": str(tmp_path), "XDG_RUNTIME_DIR": str(tmp_path), "PATH": SYSTEM_PATH}
    # Without this option, an unknown key or a bad value is only a warning.
    verify = ["--user", "verify", "--recursive-errors=no"]
    run(program("systemd-analyze", "systemd"), *verify, tmp_path / name, env=env)

    unit = configparser.RawConfigParser()
    unit.read(file)
    command = unit["Service"]["ExecStart"].replace("\\\n", "").replace("%i", "room-b")
    check_command(shlex.split(command)[1:])


@pytest.mark.parametrize("name", ["server", "worker"])
def test_compose_takes_each_service_alone_and_farm_its_command(name, tmp_path):
    folder = tmp_path / "configs/lab"
    shutil.copytree(EXAMPLES, folder, ignore=shutil.ignore_patterns("server", "worker"))
    (folder / name).mkdir()
    if name == "worker":
        (folder / "worker/room-b.env").write_text(f"FARM_SERVER={SERVER}\n")
    compose = conda_tools("docker-compose", lambda _: None) / "docker-compose"
    env = {"HOME": str(tmp_path), "WORKER": "room-b", "DOCKER_HOST": f"unix://{tmp_path}/none"}

    read = json.loads(run(compose, "config", "--format=json", name, cwd=folder, env=env))

    [service] = read["services"].values()
    check_command(service["command"])
    assert service.get("environment") == ({"FARM_SERVER": SERVER} if name == "worker" else None)
    assert Path(service["build"]["context"]) == tmp_path
    lines = (tmp_path / service["build"]["dockerfile"]).read_text().splitlines()
    copied = [source for line in lines if line.startswith("COPY") for source in line.split()[1:-1]]
    assert "pyproject.toml" in copied and all((ROOT / source).exists() for source in copied)
