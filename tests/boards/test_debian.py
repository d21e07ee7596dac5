"""The apt that has a state of its own."""

import hashlib

import pytest

from farm.core.errors import RuntimeFault
from farm.debian import Apt, unpack
from tests.lab.host import program


@pytest.fixture(autouse=True)
def _with_apt():
    program("apt-get", "apt")


def complaint(suite="bookworm"):
    with pytest.raises(RuntimeFault) as raised, Apt(suite, "armhf"):
        pass
    return str(raised.value)


def test_another_architecture_s_packages_come_without_the_host_s_hooks(tmp_path, monkeypatch):
    hook = tmp_path / "hook-ran"
    (tmp_path / "apt.conf").write_text(f'APT::Update::Post-Invoke {{ "touch {hook}"; }};')
    monkeypatch.setenv("APT_CONFIG", str(tmp_path / "apt.conf"))
    messages = []
    with Apt("bookworm", "armhf", messages.append) as apt:
        closure = apt.download_closure(["zlib1g"])
        alone = apt.download(["zlib1g"])
        unpack(alone, tmp_path / "root")
        # apt alone would take this for a pattern, and find zlib1g.
        with pytest.raises(RuntimeFault, match=r"bookworm for armhf has no package zlib1\.\. It"):
            apt.download_closure(["zlib1."])
    assert {"zlib1g", "libc6"} <= {file.name.split("_")[0] for file in closure}
    assert len(alone) == 1 and not alone[0].exists()
    assert (tmp_path / "root/lib/arm-linux-gnueabihf/libz.so.1").exists()
    assert messages[1].startswith(f"Downloading {len(closure)} packages (")
    assert not hook.exists()


def test_a_mirror_without_debian_s_signature_is_refused(tmp_path, monkeypatch):
    suite = tmp_path / "dists/bookworm"
    (suite / "main/binary-armhf").mkdir(parents=True)
    (suite / "main/binary-armhf/Packages").touch()
    (suite / "Release").write_text(
        "Codename: bookworm\nComponents: main\nArchitectures: armhf\n"
        f"SHA256:\n {hashlib.sha256().hexdigest()} 0 main/binary-armhf/Packages\n"
    )
    monkeypatch.setenv("FARM_DEBIAN_MIRROR", f"file:{tmp_path}")
    assert "is not signed" in complaint()


def test_a_suite_that_has_left_the_mirror_is_named(tmp_path, monkeypatch):
    monkeypatch.setenv("FARM_DEBIAN_MIRROR", f"file:{tmp_path}")
    assert "bullseye has left it" in complaint("bullseye")


def test_a_host_with_no_source_of_debian_s_is_told_how_to_name_one(tmp_path, monkeypatch):
    (tmp_path / "sources.list").write_text(f"deb file:{tmp_path} noble main\n")
    (tmp_path / "apt.conf").write_text(
        f'Dir::Etc::sourcelist "{tmp_path}/sources.list"; Dir::Etc::sourceparts "-";'
    )
    monkeypatch.setenv("APT_CONFIG", str(tmp_path / "apt.conf"))
    monkeypatch.delenv("FARM_DEBIAN_MIRROR", raising=False)
    assert "Set FARM_DEBIAN_MIRROR" in complaint()


def test_a_host_without_apt_gets_a_plain_message(tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", str(tmp_path))
    assert "this computer has no apt-get" in complaint()
