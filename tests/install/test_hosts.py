"""The hosts that docs/install.md lists. Their packages are only resolved here, and never run."""

import re
import subprocess
import sys
import tomllib

import pytest
from packaging.tags import compatible_tags, cpython_tags, mac_platforms
from packaging.utils import parse_wheel_filename

from farm.build.compilers import host_platform
from farm.config import LocalSpec
from farm.core.errors import Fault
from farm.fetching.downloading import fitting_hashes
from farm.fetching.packages import NUMPY, RATTLER, SCHEMA, UV
from farm.fetching.pins import pinned_version
from farm.models.runtimes import conda
from farm.targets import connect
from tests.install.plain import ROOT

FETCHED = (NUMPY, RATTLER, SCHEMA, UV)


def glibc(arch):
    versions = (f"manylinux_2_{minor}" for minor in range(36, 4, -1))
    return [f"{name}_{arch}" for name in (*versions, "manylinux2014")]


def musl(arch):
    return [f"musllinux_1_{minor}_{arch}" for minor in (2, 1)]


def tags_of(python, platforms):
    abis = [f"cp3{python[1]}"]
    return {*cpython_tags(python, abis, platforms), *compatible_tags(python, None, platforms)}


def has_wheel(package, tags):
    files = (wheel["url"].rpartition("/")[2] for wheel in package.get("wheels", ()))
    return any(tags & parse_wheel_filename(file)[3] for file in files)


# By uv's name for the host: the wheels that it takes, and the packages that it must compile.
HOSTS = {
    "x86_64-manylinux_2_36": (glibc("x86_64"), set()),
    "aarch64-manylinux_2_36": (glibc("aarch64"), set()),
    "armv7": (glibc("armv7l"), {"cffi", "msgspec", "pynacl", "pyyaml"}),
    "x86_64-unknown-linux-musl": (musl("x86_64"), set()),
    "aarch64-unknown-linux-musl": (musl("aarch64"), set()),
    "x86_64-apple-darwin": (list(mac_platforms((13, 0), "x86_64")), {"bcrypt", "cryptography"}),
    "aarch64-apple-darwin": (list(mac_platforms((13, 0), "arm64")), set()),
}


@pytest.mark.parametrize("host", HOSTS)
def test_a_plain_install_resolves_and_compiles_only_what_the_docs_say(host, monkeypatch):
    platforms, compiled = HOSTS[host]
    command = [
        *(sys.executable, "-m", "uv", "pip", "compile", "pyproject.toml", "--quiet"),
        *("--constraint=constraints.txt", "--python-version=3.11", f"--python={sys.executable}"),
        "--format=pylock.toml",
    ]
    if host == "armv7":  # uv has no name for it, but goes by what Python reports.
        monkeypatch.setenv("_PYTHON_HOST_PLATFORM", "linux-armv7l")
        command.append("--no-cache")  # Which holds what Python reported before.
    else:
        command.append(f"--python-platform={host}")
    lock = tomllib.loads(subprocess.check_output(command, cwd=ROOT, text=True))
    tags = tags_of((3, 11), platforms)
    from_source = [each for each in lock["packages"] if not has_wheel(each, tags)]
    assert {each["name"] for each in from_source} == compiled
    assert all("sdist" in each for each in from_source)


@pytest.mark.parametrize("host", HOSTS)
@pytest.mark.parametrize("python", [(3, 11), (3, 12), (3, 13), (3, 14)], ids=str)
def test_what_is_fetched_has_a_build_but_for_numpy_on_armv7(host, python):
    platforms, _ = HOSTS[host]
    tags = tags_of(python, platforms)
    lacking = [package for package in FETCHED if not fitting_hashes(package, tags)]
    assert lacking == ([NUMPY] if host == "armv7" else [])


def test_a_mac_is_told_that_it_cannot_be_a_target(monkeypatch):
    monkeypatch.setattr(sys, "platform", "darwin")
    with pytest.raises(Fault, match="cases run only on Linux and Android"):
        connect(LocalSpec(name="desktop")).open(10)


def test_a_host_with_musl_is_not_given_programs_for_glibc(monkeypatch):
    assert host_platform()
    monkeypatch.setattr(conda, "libc_ver", lambda: ("musl", "1.2"))
    with pytest.raises(Fault, match="needs Linux with glibc"):
        host_platform()


def test_what_is_fetched_is_what_the_other_tests_run_on():
    constraints = dict(re.findall(r"(\S+)==(\S+)", (ROOT / "constraints.txt").read_text()))
    for package in FETCHED:
        assert pinned_version(package) == constraints[package.name]
