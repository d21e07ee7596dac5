import io
import os
import tarfile
from concurrent.futures import ThreadPoolExecutor

import pytest

from farm.bundles import Folder, Symlink, load_bundle, rules
from farm.core.errors import BundleFault
from tests.bundles.trees import ODD_NAMES, arm_build, write_tree

COMPRESSIONS = ["", "gz", "xz", "bz2"]


@pytest.fixture(autouse=True)
def cache(tmp_path, monkeypatch):
    monkeypatch.setenv("FARM_CACHE", str(tmp_path / "cache"))
    return tmp_path / "cache"


def pack(folder, compression=""):
    path = folder.with_suffix(".archive")
    with tarfile.open(path, f"w:{compression}") as archive:
        archive.add(folder, ".")
    return path


def member(name, kind=tarfile.REGTYPE, **fields):
    header = tarfile.TarInfo(name)
    header.type = kind
    for field, value in fields.items():
        setattr(header, field, value)
    return header


@pytest.fixture
def archive_of(tmp_path):
    def write(*members):
        with tarfile.open(tmp_path / "made.tar", "w") as archive:
            for header in members:
                archive.addfile(header, io.BytesIO(b"x" * header.size))
        return tmp_path / "made.tar"

    return write


@pytest.mark.parametrize("compression", COMPRESSIONS)
def test_an_archive_equals_its_folder(tmp_path, compression):
    build = write_tree(arm_build(tmp_path / "build"), dict.fromkeys(ODD_NAMES, "odd"))
    os.link(build / "UnitTests", build / "hard link")
    bundle = load_bundle(pack(build, compression))
    assert bundle.hash == load_bundle(build).hash
    assert bundle.source_of("hard link").read_text() == "#!unit tests"


def test_it_is_unpacked_once(tmp_path, monkeypatch):
    archive = pack(arm_build(tmp_path / "build"), "gz")
    opened = []
    real_open = tarfile.open
    monkeypatch.setattr(tarfile, "open", lambda **how: opened.append(how) or real_open(**how))
    with ThreadPoolExecutor(4) as pool:
        assert len({bundle.entries for bundle in pool.map(load_bundle, [archive] * 8)}) == 1
    assert len(opened) == 1


def test_a_replaced_archive_is_unpacked_again(tmp_path):
    build = arm_build(tmp_path / "build")
    load_bundle(pack(build))
    (build / "UnitTests").write_text("#!UNIT TESTS")
    assert load_bundle(pack(build)).source_of("UnitTests").read_text() == "#!UNIT TESTS"


def test_a_damaged_cache_is_named(tmp_path):
    archive = pack(arm_build(tmp_path / "build"))
    blob = load_bundle(archive).source_of("UnitTests")
    blob.unlink()
    with pytest.raises(BundleFault, match=f"Delete {blob.parent}"):
        load_bundle(archive)


def test_parents_are_implied_and_modes_made_usable(archive_of):
    implied, closed, program, link = load_bundle(
        archive_of(
            member("a/b/program", size=1),
            member("a/b", tarfile.DIRTYPE, mode=0o2050),
            member("a/b/program", size=2, mode=0o4755),
            member("null", tarfile.SYMTYPE, linkname="/dev/null"),
        )
    ).entries
    assert (implied, closed) == (Folder("a", 0o755), Folder("a/b", 0o750))
    assert (program.mode, program.content.size) == (0o755, 2)
    assert link == Symlink("null", "/dev/null")


LINK_OUT = member("out", tarfile.SYMTYPE, linkname="..")


@pytest.mark.parametrize(
    ("members", "complaint"),
    [
        ([member("/absolute")], "'/absolute' would land outside"),
        ([member("a/../../up")], "'a/../../up' would land outside"),
        ([LINK_OUT, member("out/a/file")], "'out/a/file' would be written through the link 'out'"),
        ([member("out/file"), LINK_OUT], "'out' is both a folder and not one"),
        ([LINK_OUT, member("out", tarfile.DIRTYPE)], "'out' is both a folder and not one"),
        ([member("hard", tarfile.LNKTYPE, linkname="../secret")], "'hard' is a hard link"),
        ([member("a"), member("hard", tarfile.LNKTYPE, linkname="/a")], "'hard' is a hard link"),
        ([member("tty", tarfile.CHRTYPE)], "'tty' is a device node"),
        ([member("pipe", tarfile.FIFOTYPE)], "'pipe' is a device node"),
        ([member("libx.so", tarfile.SYMTYPE, linkname="/old/libx.so")], "outside the bundle"),
        ([member("two\nlines")], "has a newline"),
        ([member("n" * 256)], "over 255 bytes"),
        ([member("a/" * 600)], "over 1024 bytes"),
        ([member(".")], "is no folder"),
    ],
)
def test_unsound_members_are_refused_by_name(archive_of, members, complaint):
    with pytest.raises(BundleFault, match=complaint) as caught:
        load_bundle(archive_of(*members))
    assert caught.value.cause == "bundle-invalid"


@pytest.mark.parametrize("compression", COMPRESSIONS)
def test_an_archive_cut_anywhere_is_refused(tmp_path, compression):
    archive = pack(arm_build(tmp_path / "build"), compression)
    whole = archive.read_bytes()
    if compression:
        cuts = [*range(0, len(whole), 97), len(whole) - 1]
    else:
        cuts = range(0, len(whole.rstrip(b"\0")) + 512, 512)
    for cut in cuts:
        archive.write_bytes(whole[:cut])
        with pytest.raises(BundleFault, match=r"build\.archive is truncated"):
            load_bundle(archive)


def test_a_wrong_checksum_is_refused(tmp_path):
    archive = pack(arm_build(tmp_path / "build"), "gz")
    whole = archive.read_bytes()
    archive.write_bytes(whole[:-8] + bytes(4) + whole[-4:])
    with pytest.raises(BundleFault, match="CRC"):
        load_bundle(archive)


def test_a_damaged_header_does_not_pass_for_the_end(archive_of):
    archive = archive_of(member("first"), member("second"), member("third"))
    whole = archive.read_bytes()
    for damage in (b"?" * 512, bytes(512)):
        archive.write_bytes(whole[:512] + damage + whole[1024:])
        with pytest.raises(BundleFault, match="damaged"):
            load_bundle(archive)


@pytest.mark.parametrize(
    ("kind", "complaint"),
    [(tarfile.REGTYPE, "'huge' is past the limit of 16 GiB"), (tarfile.XHDTYPE, "a header of")],
)
def test_a_claimed_size_is_refused_unread(tmp_path, kind, complaint):
    header = member("huge", kind, size=rules.MAX_BYTES + 1)
    (tmp_path / "huge.tar").write_bytes(header.tobuf(tarfile.GNU_FORMAT))
    with pytest.raises(BundleFault, match=complaint):
        load_bundle(tmp_path / "huge.tar")


def test_too_many_members(archive_of, monkeypatch):
    monkeypatch.setattr(rules, "MAX_ENTRIES", 3)
    with pytest.raises(BundleFault, match="'d' is past the limit of 3 entries"):
        load_bundle(archive_of(*map(member, "abcde")))
