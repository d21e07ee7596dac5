import hashlib
import os
import shutil
from concurrent.futures import ThreadPoolExecutor

import pytest

from farm.bundles import File, Folder, Symlink, bundle_of, load_bundle, rules
from farm.bundles.content import PIECE
from farm.core.errors import BundleFault
from tests.bundles.trees import arm_build, write_tree


@pytest.fixture(autouse=True)
def cache(tmp_path, monkeypatch):
    monkeypatch.setenv("FARM_CACHE", str(tmp_path / "cache"))
    return tmp_path / "cache"


@pytest.fixture
def build(tmp_path):
    return arm_build(tmp_path / "build")


@pytest.fixture
def hashed(monkeypatch):
    """The names of the files whose content has been read for hashing."""
    names = []
    file_digest = hashlib.file_digest

    def spy(stream, algorithm):
        names.append(stream.name)
        return file_digest(stream, algorithm)

    monkeypatch.setattr(hashlib, "file_digest", spy)
    return names


def links_of(root):
    return {e.path: e.target for e in load_bundle(root).entries if isinstance(e, Symlink)}


def test_hash_ignores_place_and_times(build, tmp_path):
    moved = shutil.copytree(build, tmp_path / "moved", symlinks=True)
    os.utime(moved / "UnitTests", (1, 1))
    assert load_bundle(moved).hash == load_bundle(build).hash


@pytest.mark.parametrize(
    "change",
    [
        lambda root: (root / "UnitTests").write_text("#!UNIT TESTS"),
        lambda root: (root / "UnitTests").chmod(0o700),
        lambda root: (root / "UnitTests").rename(root / "UnitTest"),
        lambda root: (root / "data/empty").rmdir(),
        lambda root: (root / "data").chmod(0o700),
        lambda root: (
            write_tree(root, {"new": "-> UnitTests"}).joinpath("new").replace(root / "libarmnn.so")
        ),
    ],
    ids=["content", "mode", "name", "empty folder", "folder mode", "link target"],
)
def test_hash_follows(build, change):
    before = load_bundle(build).hash
    change(build)
    assert load_bundle(build).hash != before


def test_only_changed_files_are_read_again(build, hashed):
    load_bundle(build)
    hashed.clear()
    (build / "UnitTests").write_text("#!rebuilt")
    load_bundle(build)
    load_bundle(build)
    assert hashed == [str(build / "UnitTests")]


def test_a_restored_mtime_does_not_hide_a_change(build):
    load_bundle(build)
    before = (build / "UnitTests").stat()
    (build / "UnitTests").write_text("#!UNIT TESTS")
    os.utime(build / "UnitTests", ns=(before.st_atime_ns, before.st_mtime_ns))
    assert load_bundle(build).digest_of("UnitTests") == hashlib.sha256(b"#!UNIT TESTS").hexdigest()


def test_threads_share_the_hashing(build, hashed):
    with ThreadPoolExecutor(8) as pool:
        hashes = {bundle.hash for bundle in pool.map(load_bundle, [build] * 8)}
    assert len(hashes) == 1
    assert len(hashed) == len(set(hashed)) == 5


@pytest.mark.parametrize("junk", ["", "[1]", '{"UnitTests": 7}'])
def test_damaged_notes_are_ignored(build, cache, junk):
    before = load_bundle(build)
    for notes in (cache / "digests").iterdir():
        notes.write_text(junk)
    assert load_bundle(build).hash == before.hash


def test_a_change_during_reading_withholds_the_last_piece(tmp_path):
    root = write_tree(tmp_path / "b", {"big": "x" * 3 * PIECE})
    pieces = load_bundle(root).entries[0].content.read()
    received = len(next(pieces))
    with (root / "big").open("r+") as stream:
        stream.write("y")
    with pytest.raises(BundleFault, match="big changed"):
        for piece in pieces:
            received += len(piece)
    assert received < 3 * PIECE


def test_a_touched_file_still_reads(tmp_path):
    root = write_tree(tmp_path / "b", {"file": "same"})
    (file,) = load_bundle(root).entries
    os.utime(root / "file", (1, 1))
    assert b"".join(file.content.read()) == b"same"


def test_links_into_the_bundle_become_relative(tmp_path):
    root = tmp_path / "b"
    tree = {
        "lib/real": "",
        "lib/plain": "-> real",
        "bin/absolute": f"-> {root}/lib/plain",
        "bin/roundabout": "-> ../../b/lib/real",
        "bin/top": f"-> {root}",
        "dangling": "-> gone",
        "loop": "-> loop",
    }
    assert links_of(write_tree(root, tree)) == {
        "lib/plain": "real",
        "bin/absolute": "../lib/plain",
        "bin/roundabout": "../lib/real",
        "bin/top": "..",
        "dangling": "gone",
        "loop": "loop",
    }


def test_a_bundle_reached_through_a_link_keeps_its_links(build, tmp_path):
    latest = tmp_path / "latest"
    latest.symlink_to(build)
    (build / "alias").symlink_to(latest / "UnitTests")
    assert links_of(latest)["alias"] == "UnitTests"


def test_links_out_of_the_bundle_are_followed(tmp_path):
    sdk = {"liba.so.1": "a", "more/libb.so": "-> libb.so.1", "more/libb.so.1": "b"}
    write_tree(tmp_path / "sdk", sdk | {"more/back": "-> ../../b"})
    tree = {"liba.so": "-> liba.so.1", "liba.so.1": "-> ../sdk/liba.so.1", "lib": "-> ../sdk/more"}
    root = write_tree(tmp_path / "b", tree)
    assert links_of(root) == {"liba.so": "liba.so.1", "lib/libb.so": "libb.so.1", "lib/back": ".."}
    assert load_bundle(root).source_of("liba.so").read_text() == "a"
    assert load_bundle(root).source_of("lib/libb.so").read_text() == "b"


@pytest.mark.parametrize(
    ("tree", "complaint"),
    [
        ({"two\nlines": ""}, r"'two\\nlines' has a newline"),
        ({"link": "-> two\nlines"}, "newline or a NUL in its link target"),
        ({"up": "-> .."}, "'up' links to .* which holds the link itself"),
        ({"libx.so": "-> /no/such/libx.so"}, "'libx.so' links to .* outside the bundle"),
    ],
)
def test_refusals(tmp_path, tree, complaint):
    with pytest.raises(BundleFault, match=complaint) as caught:
        load_bundle(write_tree(tmp_path / "b", tree))
    assert caught.value.cause == "bundle-invalid"


def test_a_pipe_is_refused_and_not_opened(build):
    os.mkfifo(build / "pipe")
    for path in (build, build / "pipe"):
        with pytest.raises(BundleFault, match="'pipe' is a device node, a pipe"):
            load_bundle(path)


def test_an_oversized_folder_is_refused_before_hashing(build, hashed):
    os.truncate(build / "UnitTests", rules.MAX_BYTES + 1)
    with pytest.raises(BundleFault, match="limit of 16 GiB"):
        load_bundle(build)
    assert not hashed


def test_missing(tmp_path):
    for load in (load_bundle, lambda path: bundle_of({"a": path})):
        with pytest.raises(BundleFault, match="nowhere does not exist") as caught:
            load(tmp_path / "nowhere")
        assert caught.value.cause == "bundle-missing"


def test_loose_files_and_folders(build):
    bundle = bundle_of({"a/b/lib": build / "libarmnn.so", "more": build / "delegate"})
    assert [(entry.path, type(entry)) for entry in bundle.entries] == [
        ("a", Folder),
        ("a/b", Folder),
        ("a/b/lib", File),
        ("more", Folder),
        ("more/DelegateUnitTests", File),
        ("more/libarmnnDelegate.so", File),
    ]


@pytest.mark.parametrize("names", [["../a"], ["/a"], ["a", "a/b"], [""]])
def test_loose_files_need_sound_names(build, names):
    with pytest.raises(BundleFault):
        bundle_of(dict.fromkeys(names, build / "UnitTests"))
