"""`farm check`, and the `farm repro` that it prints, with no farm.yaml."""

import os
import shutil
import subprocess
import sys
import tarfile
from pathlib import Path

import pytest

from farm.bundles import load_bundle
from farm.bundles.delegates import backend_plug_ins
from farm.config.arguments import _ssh_device
from farm.reports.commands import quoted
from farm.reports.wording import latency, number
from tests.demo.delegates import example_delegate
from tests.lab.compilers import compile_cxx
from tests.lab.daemon import reserved_port
from tests.models.networks import chain
from tests.project import FIXTURES, NATIVE

pytestmark = pytest.mark.xdist_group("check")  # They share the workdir in farm's cache.

LOCAL = ("--bundle", "bundle", "--local", "--tflite", "2.9")


def lay_out(project, fault=None, platform=NATIVE):
    (project.folder / "bundle").mkdir()
    shutil.copy(example_delegate(platform, fault), project.folder / "bundle")
    (project.folder / "net.tflite").write_bytes(chain(10, odd_one="TANH", at=5))


def words(text):
    return " ".join(text.split())


def test_it_finds_all_by_itself_and_leaves_the_folder_as_it_was(project):
    lay_out(project)
    (project.folder / "farm.yaml").write_text("not: [a lab")
    before = sorted(project.folder.rglob("*"))

    done = project.farm("check", "net.tflite", "--bundle", "bundle", "--local")

    assert done.status == 0, done.stderr
    assert "libexample.so on local (linux-x86_64)" in done.stdout
    assert "LiteRT" in done.stdout and "the newest that farm can provide" in words(done.stdout)
    assert "net CpuRef passed 10/10 ops" in words(done.stdout)
    assert "CpuAcc is left out" in done.stdout
    assert "farm repro" not in done.stdout
    assert sorted(project.folder.rglob("*")) == before


def test_the_printed_command_writes_a_reproducer_that_fails_too(project):
    lay_out(project, "wrong-tanh")
    model, archive = "./-it's a $net, *.tflite", "Arm NN {tflite} ##[x]\t.tar.gz"
    (project.folder / "net.tflite").rename(project.folder / model)
    with tarfile.open(project.folder / archive, "w:gz") as tar:
        tar.add(project.folder / "bundle", "build/delegate")
    lab = ("--bundle", archive, "--local", "--tflite", "2.9")

    done = project.farm("check", model, *lab)
    assert done.status == 1
    assert "TANH #5" in done.stdout and "(blame: the delegate)" in done.stdout
    assert len(done.stdout.splitlines()) <= 24

    [command] = [line for line in done.stdout.splitlines() if "farm repro" in line]
    env = {**os.environ, "PATH": f"{Path(sys.executable).parent}:{os.environ['PATH']}"}
    subprocess.run(command, shell=True, cwd=project.folder, env=env, check=True)
    [reproducer] = project.folder.glob("repro-*")
    again = project.farm("check", reproducer, *lab)
    assert again.status == 1
    assert "1/1 ops" in again.stdout and "TANH #0" in again.stdout
    assert not (project.folder / ".farm").exists()


def test_a_delegate_with_no_backends_is_given_none(project):
    lay_out(project)
    inner = project.folder / "bundle/libexample.so"
    inner = inner.rename(project.folder / "libexample.so")
    wrapper = compile_cxx(
        [FIXTURES / "backendless_delegate.cpp"], NATIVE, flags=["-shared", "-fPIC"]
    )
    shutil.copy(wrapper, project.folder / "bundle/libvendor.so")

    done = project.farm("check", "net.tflite", *LOCAL, "--option", f"library={inner}")
    assert done.status == 0, done.stdout + done.stderr
    assert "net passed 10/10 ops" in words(done.stdout)

    done = project.farm("check", "net.tflite", *LOCAL, "--backend", "CpuRef")
    assert (done.status, "libvendor.so has no backends" in done.stderr) == (2, True)


def test_a_wrong_option_is_not_taken_for_a_missing_backend(project):
    lay_out(project)
    done = project.farm("check", "net.tflite", *LOCAL, "--option", "no-such=1")
    assert done.status != 0
    assert "Unknown option no-such" in words(done.stdout)
    assert "CpuRef is left out" not in done.stdout and "farm repro" not in done.stdout


def test_models_of_one_name_are_told_apart_and_a_broken_one_costs_only_itself(project):
    lay_out(project)
    (project.folder / "old").mkdir()
    (project.folder / "old/net.tflite").write_bytes(chain(5)[:300])
    done = project.farm("check", "net.tflite", "old/net.tflite", *LOCAL, "--json", "out.json")
    assert done.status == 3
    outcomes = project.read("out.json").outcomes
    assert outcomes == {"net.tflite": "passed", "old/net.tflite": "not_run"}


def test_over_ssh_with_a_port_and_a_dead_one(project, sshd):
    lay_out(project)
    keys = sshd.settings
    (project.folder / "ssh_config").write_text(
        f"Host board\n HostName {keys['host']}\n IdentityFile {keys['identity_file']}\n"
        f" UserKnownHostsFile {keys['known_hosts']}\n"
    )
    lab = ("--bundle", "bundle", "--tflite", "2.9", "--workdir", sshd.new_workdir())
    lab += ("--ssh-config", "ssh_config", "--ssh")

    done = project.farm("check", "net.tflite", *lab, f"{keys['user']}@board:{keys['port']}")
    assert (done.status, "on board (linux-x86_64)" in done.stdout) == (0, True), done.stderr
    with reserved_port() as port:
        done = project.farm("check", "net.tflite", *lab, f"board:{port}")
    assert (done.status, done.stdout) == (3, "")
    assert str(port) in done.stderr


def test_a_build_for_another_cpu_is_named_so(project):
    lay_out(project, platform="linux-aarch64")
    done = project.farm("check", "net.tflite", *LOCAL)
    assert done.status == 3
    assert "built for aarch64, and local is linux-x86_64" in done.stderr


@pytest.mark.parametrize(
    ("arguments", "said"),
    [
        ("net.tflite --bundle bundle", "Name one device"),
        ("net.tflite --bundle bundle --local --adb x", "Name one device"),
        ("net.tflite --local", "Give --bundle"),
        ("net.tflite --bundle gone --local", "there is no gone"),
        ("gone.tflite --bundle bundle --local", "no model gone.tflite"),
        ("bundle --bundle bundle --local", "neither a .tflite file"),
        ("net.tflite --bundle bundle --ssh 127.0.0.1:99999", "a port is a number"),
        ("net.tflite --bundle bundle --ssh pi:secret@127.0.0.1", "no passwords"),
        ("net.tflite --bundle bundle --local --option fast", "not KEY=VALUE"),
        ("net.tflite --bundle bundle --local --option backends=CpuRef", "with --backend"),
        ("net.tflite --bundle bundle --local --tflite new", "names no published TFLite"),
        ("net.tflite --bundle bundle --local --delegate libx.so", "There are: libexample.so"),
    ],
)
def test_bad_input_is_named(project, arguments, said):
    lay_out(project)
    done = project.farm("check", *arguments.split())
    assert (done.status, said in done.stderr) == (2, True), done.stderr
    assert "secret" not in done.stderr


def test_of_several_delegates_the_user_chooses(project):
    lay_out(project)
    (project.folder / "bundle/libexample.so.1").symlink_to("libexample.so")
    shutil.copy(example_delegate(NATIVE, "wrong-tanh"), project.folder / "bundle/libother.so")
    done = project.farm("check", "net.tflite", *LOCAL)
    assert done.status == 2
    assert "several delegates: libexample.so, libother.so." in done.stderr


def test_plug_ins_go_by_arm_nn_s_names(tmp_path):
    (tmp_path / "plug").mkdir()
    for name in ("Arm_CpuAcc_backend.so.33", "Arm_EthosNAcc_backend.so", "lib_backend.so"):
        (tmp_path / "plug" / name).touch()
    assert backend_plug_ins(load_bundle(tmp_path)) == {"CpuAcc": "plug", "EthosNAcc": "plug"}


@pytest.mark.parametrize(
    ("typed", "meant"),
    [
        ("rpi4", (None, "rpi4", None)),
        ("pi@rpi4.lab:2222", ("pi", "rpi4.lab", 2222)),
        ("pi@[::1]:22", ("pi", "::1", 22)),
        ("fe80::1", (None, "fe80::1", None)),
    ],
)
def test_the_forms_of_a_host(typed, meant):
    spec = _ssh_device(typed, None)
    assert (spec.user, spec.host, spec.port) == meant


@pytest.mark.parametrize("word", ["a b", "50%\n'x'", "\udcff.tflite", "\x1b[2J"])
def test_a_shell_reads_a_word_back(word):
    assert quoted(word).isprintable()
    assert subprocess.check_output(f"printf %s {quoted(word)}", shell=True) == os.fsencode(word)


def test_numbers_read_as_people_write_them():
    seconds = (0.0000059, 0.012, 0.9996, 1.08, 1234.5)
    assert [*map(latency, seconds)] == ["0.0059 ms", "12 ms", "1 s", "1.08 s", "1234 s"]
    assert [number(value, 2) for value in (0.614, 255, 1e-6)] == ["0.61", "255", "1e-06"]
