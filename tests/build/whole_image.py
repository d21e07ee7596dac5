"""Making a toolchain image and building in it. Installing its packages takes too long for CI."""

import os
import platform

import pytest

from farm.bundles.elf import read_elf
from tests.demo.shared_lab import private_lab
from tests.lab import debian, host
from tests.project import Project, target

pytestmark = pytest.mark.timeout(3600)

CMAKE_LISTS = "cmake_minimum_required(VERSION 3.21)\nproject(x C)\nadd_executable(tool tool.c)\n"
WITH_CMAKE = """
sh build.sh
touch in-the-source || echo read-only >"$FARM_OUT/source"
cmake -G Ninja -S tool -B "$FARM_WORK"
ninja -C "$FARM_WORK"
cp "$FARM_WORK/tool" "$FARM_OUT"
test -n "$(ls "$CCACHE_DIR")"
"""


@pytest.fixture
def base(docker):
    """The name of an image with Debian and apt, made without a registry."""
    release = platform.freedesktop_os_release()["VERSION_CODENAME"]

    def bootstrap(folder):
        host.run(
            *(host.program("mmdebstrap", "mmdebstrap"), "--quiet", "--variant=apt"),
            '--aptopt=Acquire::Check-Valid-Until "false"',  # A mirror may be frozen.
            *("--dpkgopt=force-unsafe-io", "--dpkgopt=path-exclude=/usr/share/doc/*"),  # For speed.
            *(release, folder / "base.tar", debian.mirror(release)),
            timeout=600,
        )

    name = "farm-debian:latest"
    archive = host.cached(f"docker/{release}", bootstrap) / "base.tar"
    docker.api.import_image_from_file(str(archive), name)
    return name


def test_the_example_is_cross_compiled_in_the_aarch64_image_and_runs_on_a_board(
    docker, base, sshd, tmp_path_factory
):
    lab = Project(private_lab(tmp_path_factory))
    (lab.folder / "example/tool").mkdir()
    (lab.folder / "example/tool/CMakeLists.txt").write_text(CMAKE_LISTS)
    (lab.folder / "example/tool/tool.c").write_text("int main(void) { return 0; }\n")
    build = {"source": "example", "command": WITH_CMAKE, "base": base, "network": "host"}
    lab.configure({"rpi4": target(sshd, "linux-aarch64")}, build=build, tflite=["2.9"])
    run = lab.run("--build", "--suite", "*CpuAcc*")
    assert run.causes == []
    failing = {name[:4] for name, outcome in run.outcomes.items() if outcome != "passed"}
    assert (len(run.results), failing) == (25, {"Prod", "Prel"})
    assert run.report["cells"][0]["observed"]["image"].startswith("farm-linux-aarch64:")

    bundle = lab.folder / "builds/linux-aarch64/2.9"
    assert (bundle / "source").read_text() == "read-only\n"
    for name in ("tool", "farm-model-runner"):
        assert read_elf(bundle / name, f"test-{name}").cpu == "aarch64"
    assert {file.lstat().st_uid for file in bundle.rglob("*")} == {os.getuid()}
    assert "1 current" in lab.farm("build").stdout
    assert docker.containers() == []
