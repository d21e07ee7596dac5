import pytest

from farm.bundles import load_bundle
from farm.core.errors import BundleFault
from tests.bundles.trees import arm_build, write_tree


@pytest.fixture
def bundle_with(tmp_path, monkeypatch):
    monkeypatch.setenv("FARM_CACHE", str(tmp_path / "cache"))
    return lambda tree: load_bundle(write_tree(arm_build(tmp_path / "build"), tree))


def test_library_dirs_go_from_the_top_down(bundle_with):
    bundle = bundle_with(
        {
            "a/deep/libz.so.1.2": "",
            "linked/liby.so": "-> ../libarmnn.so",
            "dangling/libx.so": "-> gone",
            "docs/libarmnn.so.txt": "",
            "folder.so/": "",
        }
    )
    assert bundle.library_dirs == (".", "delegate", "linked", "a/deep")


@pytest.mark.parametrize(
    ("name", "more", "path"),
    [
        ("DelegateUnitTests", {}, "delegate/DelegateUnitTests"),
        ("delegate/DelegateUnitTests", {}, "delegate/DelegateUnitTests"),
        ("./UnitTests", {"old/UnitTests": "#!old"}, "UnitTests"),
        ("UnitTests", {"src/UnitTests/": "", "notes/UnitTests": "text"}, "UnitTests"),
        ("UnitTests", {"A/UnitTests": "-> ../UnitTests"}, "UnitTests"),
        ("Alias", {"Alias": "-> UnitTests"}, "Alias"),
    ],
)
def test_find_test(bundle_with, name, more, path):
    assert bundle_with(more).find_test(name) == path


@pytest.mark.parametrize(
    ("name", "more", "remedy"),
    [
        ("DelegateUnitTest", {}, "nearest is 'delegate/DelegateUnitTests'"),
        ("../build/UnitTests", {}, "no test binary"),
        ("/UnitTests", {}, "no test binary"),
        ("UnitTests", {"old/UnitTests": "#!old"}, "./UnitTests, ./old/UnitTests. Put the path"),
        ("Plain", {"Plain": "text"}, "not executable. Run `chmod"),
    ],
)
def test_find_test_says_what_to_do(bundle_with, name, more, remedy):
    with pytest.raises(BundleFault, match=remedy):
        bundle_with(more).find_test(name)


def test_contents_are_found_through_links(bundle_with):
    bundle = bundle_with({"lib": "-> delegate"})
    assert bundle.source_of("lib/libarmnnDelegate.so").read_text() == "delegate"
    assert bundle.digest_of("libarmnn.so") == bundle.digest_of("libarmnn.so.33.0")
    with pytest.raises(BundleFault, match="has no file 'data'"):
        bundle.source_of("data")
