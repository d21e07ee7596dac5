import os
import shutil
from pathlib import Path
from shlex import quote

import pytest

from farm.bundles import load_bundle
from farm.bundles.content import PIECE
from farm.core.errors import BundleFault, DeviceFault
from farm.targets.deploy import deploy
from tests.bundles.trees import ODD_NAMES, arm_build, snapshot, write_tree
from tests.lab.quirks import Android7, Buildroot

WITH_FEWER_TOOLS = pytest.mark.parametrize("machine", ["buildroot", "android_7"], indirect=True)


@pytest.fixture(scope="session")
def buildroot():
    with Buildroot() as board:
        yield board


@pytest.fixture(scope="session")
def android_7():
    with Android7() as phone:
        yield phone


@pytest.fixture(autouse=True)
def cache(tmp_path, monkeypatch):
    monkeypatch.setenv("FARM_CACHE", str(tmp_path / "cache"))


@pytest.fixture
def workdir(machine):
    path = machine.new_workdir() + " it's $HOME"
    machine.host_path(path).mkdir()
    return path


@pytest.fixture
def build(tmp_path):
    return arm_build(tmp_path / "build")


@pytest.fixture
def deployed(machine, shell, workdir):
    """Deploys a folder, and checks that the device then holds exactly that."""

    def deploy_and_compare(folder, through=shell):
        deployment = deploy(through, workdir, load_bundle(folder))
        assert snapshot(machine.host_path(deployment.root)) == snapshot(folder)
        return deployment

    return deploy_and_compare


class Meddler:
    """A shell that records its scripts, and can alter them or the data that they are fed."""

    def __init__(self, shell, edit=lambda script: script, filter_data=lambda data: data):
        self.scripts = []
        self._shell, self._edit, self._filter_data = shell, edit, filter_data

    def run(self, script, timeout=30):
        self.scripts.append(script)
        return self._shell.run(self._edit(script), timeout)

    def feed(self, script, data, timeout=30):
        self.scripts.append(script)
        return self._shell.feed(self._edit(script), self._filter_data(data), timeout)


def test_links_modes_and_empty_folders_survive(deployed, build):
    (build / "UnitTests").chmod(0o500)
    (build / "data/nothing.txt").chmod(0o666)
    (build / "data/empty").chmod(0o777)
    (build / "data").chmod(0o700)
    write_tree(build, {"data/up": "-> ../delegate", "data/dangling": "-> gone"})
    assert deployed(build).files_sent == 5


def test_an_empty_bundle(deployed, tmp_path):
    assert deployed(write_tree(tmp_path / "empty", {})).files_sent == 0


def test_progress_ends_at_the_bytes_sent(shell, workdir, tmp_path):
    bundle = load_bundle(write_tree(tmp_path / "b", {"a": "a" * 2 * PIECE, "b": "b"}))
    reports = []
    deployment = deploy(shell, workdir, bundle, lambda *report: reports.append(report))
    total = 2 * PIECE + 1
    assert reports == [(PIECE, total), (2 * PIECE, total), (total, total)]
    assert deployment.bytes_sent == total


def test_an_unchanged_bundle_takes_one_round_trip(deployed, shell, build):
    deployed(build)
    watched = Meddler(shell)
    assert deployed(build, watched).bytes_sent == 0
    assert len(watched.scripts) == 1


def test_odd_names_are_sent_copied_and_removed(deployed, machine, shell, tmp_path):
    tree = {}
    for name in ODD_NAMES:
        tree |= {f"{name}/{name}": name, f"twins/{name}": name, f"links/{name}": f"-> {name}"}
    first = write_tree(tmp_path / "first", tree)
    deployment = deployed(first)
    assert deployment.files_sent == len(ODD_NAMES)
    assert deployed(write_tree(tmp_path / "second", tree | {"new": "new"})).files_sent == 1

    strays = dict.fromkeys([f"stray {name}" for name in ODD_NAMES], "")
    write_tree(machine.host_path(deployment.root), strays)
    assert deployed(first).files_sent == 0


def test_more_files_than_fit_a_command_line(deployed, tmp_path):
    tree = {f"lib/{number:0120}": str(number) for number in range(1500)}
    tree |= {f"links/{number}": f"-> ../lib/{number:0120}" for number in range(50)}
    assert deployed(write_tree(tmp_path / "first", tree)).files_sent == 1500
    assert deployed(write_tree(tmp_path / "second", tree | {"new": "new"})).files_sent == 1


def test_equal_files_are_sent_once_whatever_their_modes(deployed, tmp_path):
    build = write_tree(tmp_path / "b", dict.fromkeys(["a", "b", "sub/a"], "same"))
    (build / "a").chmod(0o444)
    (build / "b").chmod(0o755)
    assert deployed(build).files_sent == 1


def test_versions_share_content_but_not_files(deployed, machine, build, tmp_path):
    old = deployed(build)
    newer = arm_build(tmp_path / "newer", "2.9")
    new = deployed(newer)
    assert (new.files_sent, new.bytes_sent) == (1, len("#!tests for 2.9"))
    machine.host_path(f"{old.root}/UnitTests").write_text("scribble")
    assert snapshot(machine.host_path(new.root)) == snapshot(newer)


def test_a_tampered_file_is_no_donor(deployed, machine, build, tmp_path):
    machine.host_path(f"{deployed(build).root}/UnitTests").write_text("#!UNIT TESTS")
    assert deployed(arm_build(tmp_path / "newer", "2.9")).files_sent == 2


def test_a_donor_that_changes_during_the_copy(deployed, machine, shell, build, tmp_path):
    donor = f"{deployed(build).root}/UnitTests"
    before = machine.host_path(donor).stat()

    def write_meanwhile(script):
        if "copy_to" not in script:
            return script
        # As cp meets it: the old mtime, then the new bytes, and the new mtime only afterwards.
        machine.host_path(donor).write_text("#!UNIT TESTS")
        os.utime(machine.host_path(donor), (before.st_atime, before.st_mtime))
        return f"{script}\ntouch {quote(donor)}"

    newer = arm_build(tmp_path / "newer", "2.9")
    assert deployed(newer, Meddler(shell, write_meanwhile)).files_sent == 2


@pytest.mark.parametrize(
    ("damage", "files_sent"),
    [
        ("echo '#!UNIT TEST' > UnitTests", 1),
        ("rm UnitTests; mkdir -p UnitTests/sub", 1),
        ("rm -r delegate data libarmnn.so", 3),
        ("rm -r delegate; : > delegate", 2),
        ("chmod 600 UnitTests; chmod 000 delegate; chmod 777 data", 0),
        ("rm libarmnn.so; ln -s libarmnn.so.32 libarmnn.so", 0),
        ("rm libarmnn.so; ln -s 'two\nlines' libarmnn.so", 0),
        (": > libstale.so; mkdir -p out/sub; : > out/sub/log; chmod 500 out/sub; mkfifo pipe", 0),
        (": > 'UnitTests\nand more'", 0),
        ("echo junk > ../manifest", 0),
    ],
)
def test_damage_is_repaired(deployed, shell, build, damage, files_sent):
    root = deployed(build).root
    assert shell.run(f"set -e; cd {quote(root)}; {damage}").status == 0
    assert deployed(build).files_sent == files_sent


@pytest.mark.parametrize("replaced", ["files/delegate", "files", ""])
def test_repairs_never_go_through_a_link(deployed, machine, workdir, build, replaced):
    outside = write_tree(machine.host_path(f"{workdir}/outside"), {"precious": "mine"})
    before = snapshot(outside)
    folder = machine.host_path(Path(deployed(build).root).parent / replaced)
    shutil.rmtree(folder)
    folder.symlink_to(f"{workdir}/outside")
    deployed(build)
    assert snapshot(outside) == before


def test_an_interrupted_send_is_resumed(deployed, shell, tmp_path):
    build = write_tree(tmp_path / "b", {name: name * PIECE for name in "abc"})

    def first_half(data):
        yield b"".join(data)[: 3 * PIECE // 2]

    with pytest.raises(DeviceFault):
        deployed(build, Meddler(shell, filter_data=first_half))
    assert deployed(build).files_sent == 2


def test_a_send_that_only_claims_success_is_not_trusted(deployed, shell, build):
    swallowing = Meddler(shell, lambda script: script.replace("tar -xof -", "cat >/dev/null"))
    with pytest.raises(DeviceFault, match="does not stay as it was written"):
        deployed(build, swallowing)


@pytest.mark.parametrize("size", [10, 3 * PIECE])
def test_a_file_that_changed_after_hashing(deployed, shell, workdir, tmp_path, size):
    build = write_tree(tmp_path / "b", {"lib": "a" * size})
    bundle = load_bundle(build)
    write_tree(build, {"lib": "b" * size})
    with pytest.raises(BundleFault, match="lib changed while"):
        deploy(shell, workdir, bundle)
    write_tree(build, {"lib": "a" * size})
    assert deployed(build).files_sent == 1


def test_an_unusable_workdir(deployed, machine, workdir, build):
    machine.host_path(f"{workdir}/bundles").write_text("in the way")
    with pytest.raises(DeviceFault, match="Set the target's `workdir`") as caught:
        deployed(build)
    assert caught.value.cause == "workdir-unusable"


def test_a_missing_tool(deployed, shell, build):
    with pytest.raises(DeviceFault, match="absent-tar") as caught:
        deployed(build, Meddler(shell, lambda script: script.replace("tar -x", "absent-tar -x")))
    assert caught.value.cause == "tool-missing"


@pytest.fixture
def small_disk(machine, shell, workdir):
    """Makes the workdir a file system of 3 MB, which only the machine itself sees."""
    assert machine.name != "local", "only the lab's servers have mounts of their own"
    mounted = shell.run(f"mount -t tmpfs -o size=3m small {quote(workdir)}")
    if mounted.status != 0:
        pytest.skip(f"mounting needs root: {mounted.text}")
    yield workdir
    shell.run(f"umount {quote(workdir)}")


@pytest.mark.parametrize("machine", ["sshd", "dropbear", "adbd", "buildroot"], indirect=True)
@pytest.mark.parametrize("content", ["a", "b"], ids=["copying", "sending"])
def test_a_full_disk_is_named_and_given_back(shell, small_disk, tmp_path, content):
    fits = load_bundle(write_tree(tmp_path / "fits", {"lib": "a" * 2 * PIECE}))
    more = load_bundle(write_tree(tmp_path / "more", {"other": content * 2 * PIECE}))
    deploy(shell, small_disk, fits)
    with pytest.raises(DeviceFault, match="no room") as caught:
        deploy(shell, small_disk, more)
    assert "it needs 2 MB, and 1 are free" in str(caught.value)
    assert caught.value.cause == "disk-full"
    assert shell.run(f"ls {quote(small_disk)}/bundles").output.split() == [fits.hash.encode()]
    assert deploy(shell, small_disk, fits).files_sent == 0


def test_a_slow_link_gets_a_compressed_stream(deployed, shell, build, monkeypatch):
    monkeypatch.setattr("farm.targets.deploy.compressing._SLOW", float("inf"))
    (build / "weights").write_bytes(b"0123456789" * 1_000_000)
    fed = []

    def count(data):
        for piece in data:
            fed.append(len(piece))
            yield piece

    deployed(build, through=Meddler(shell, filter_data=count))
    assert sum(fed) < 2_000_000


@WITH_FEWER_TOOLS
def test_fewer_tools_send_no_more(deployed, machine, shell, tmp_path, monkeypatch):
    monkeypatch.setattr("farm.targets.deploy.compressing._SLOW", float("inf"))
    tree = {"weights": "0123456789" * 1_000_000}
    for name in ["plain", *ODD_NAMES]:
        tree |= {f"{name}/{name}": name, f"twins/{name}.2": name, f"links/{name}": f"-> {name}"}
    first = write_tree(tmp_path / "first", tree)
    (first / "plain/plain").chmod(0o750)
    assert deployed(first).files_sent == 2 + len(ODD_NAMES)
    assert deployed(write_tree(tmp_path / "second", tree | {"new": "new"})).files_sent == 1

    watched = Meddler(shell)
    root = deployed(first, watched).root
    assert len(watched.scripts) == 1
    damage = "echo PLAI >twins/plain.2; chmod 4750 plain/plain; mkfifo pipe; : >'weights\nx'"
    assert shell.run(f"set -e; cd {quote(root)}; {damage}").status == 0
    assert deployed(first).files_sent == 0
    assert machine.host_path(f"{root}/plain/plain").stat().st_mode == 0o100750
