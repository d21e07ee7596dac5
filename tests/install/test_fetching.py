"""What a plain install fetches. The demo's test makes one from the wheel, and runs models in it."""

import json
import os
import subprocess
import threading
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from zipfile import ZipFile

import pytest

from farm.core.errors import RuntimeFault
from farm.fetching import downloading, indexes
from farm.fetching.packages import NUMPY, SCHEMA
from farm.fetching.pins import pinned_wheels
from tests.install.plain import environment_for, link_plain_install
from tests.lab.daemon import reserved_port
from tests.models.networks import chain
from tests.project import target


@pytest.fixture(scope="module")
def plain_python(tmp_path_factory):
    return link_plain_install(tmp_path_factory.mktemp("plain"))


def farm(python, project, *arguments, env):
    command = [python, "-m", "farm", *arguments]
    return subprocess.run(command, cwd=project.folder, env=env, capture_output=True, text=True)


def test_offline_the_tests_run_and_the_models_wait_for_the_network(plain_python, project):
    project.bundle("unit_tests")
    (project.folder / "net.tflite").write_bytes(chain(3))
    desktop = {"desktop": target(backends=["CpuRef"])}
    project.configure(desktop, models=["net.tflite"], delegate="none")
    with reserved_port() as refusing:
        env = environment_for(f"http://127.0.0.1:{refusing}", project.folder / "cache")
        offline = farm(plain_python, project, "run", "--json", "run.json", env=env)
    assert offline.returncode == 3, offline.stderr
    assert offline.stderr.count("Fetching numpy") == 1
    report = json.loads((project.folder / "run.json").read_text())
    outcomes = {(result["kind"], result["outcome"]) for result in report["results"]}
    assert {("test", "passed"), ("model", "not_run")} <= outcomes
    assert ("test", "not_run") not in outcomes
    [problem] = report["problems"]
    assert problem["cause"] == "download-failed"
    assert "could not download numpy" in problem["message"]
    assert "Check the network" in problem["message"]

    resumed = farm(plain_python, project, "run", "--resume", report["run"], env=os.environ)
    assert project.stored().outcomes["net"] == "passed", resumed.stderr


class Quiet(SimpleHTTPRequestHandler):
    def log_message(self, *_):
        pass


def test_a_wheel_with_another_hash_is_refused(tmp_path, monkeypatch):
    [file] = [file for file in pinned_wheels(SCHEMA) if "cp311-manylinux_2_27_x86_64" in file]
    (tmp_path / "index/ai-edge-litert").mkdir(parents=True)
    with ZipFile(tmp_path / "index/ai-edge-litert" / file, "w") as wheel:
        wheel.writestr("ai_edge_litert/schema_py_generated.py", "")
    cache = tmp_path / "cache"
    cache.mkdir()
    handler = partial(Quiet, directory=tmp_path / "index")
    with ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        env = environment_for(f"http://127.0.0.1:{server.server_port}", cache)
        monkeypatch.setattr(os, "environ", env)
        with pytest.raises(RuntimeFault, match="sent another file than the published"):
            downloading.fetch(SCHEMA, cache)
        server.shutdown()
    assert list(cache.iterdir()) == []


def test_a_machine_with_no_build_is_told_what_to_do(tmp_path, monkeypatch):
    armv7 = downloading.Tag("cp311", "cp311", "manylinux_2_36_armv7l")
    monkeypatch.setattr(downloading, "sys_tags", lambda: [armv7])
    with pytest.raises(RuntimeFault, match=r"no build for .*armv7l.*pip install numpy") as caught:
        downloading.fetch(NUMPY, tmp_path)
    assert caught.value.cause == "host-unsupported"


def test_the_mirror_of_pip_or_of_uv_serves_both(tmp_path, monkeypatch):
    pip, uv = tmp_path / "pip.conf", tmp_path / "uv.toml"
    env = {"PIP_CONFIG_FILE": str(pip), "UV_CONFIG_FILE": str(uv), "HOME": str(tmp_path)}
    monkeypatch.setattr(os, "environ", env)
    monkeypatch.setattr(indexes, "run_tool", partial(indexes.run_tool, env=env))

    pip.write_text("[install]\nindex-url = http://127.0.0.1/of-pip\n")
    assert indexes.uv_environment()["UV_DEFAULT_INDEX"] == "http://127.0.0.1/of-pip"
    uv.write_text('[[index]]\nurl = "http://127.0.0.1/of-uv"\ndefault = true\n')
    assert "UV_DEFAULT_INDEX" not in indexes.uv_environment()
    assert indexes.pip_environment()["PIP_INDEX_URL"] == "http://127.0.0.1/of-pip"
    pip.write_text("")
    assert indexes.pip_environment()["PIP_INDEX_URL"] == "http://127.0.0.1/of-uv"
