"""Checking commits out, and building them one after another."""

import subprocess

import pytest

from farm.bisecting.builds import clear_builds, commit_builds
from farm.bisecting.choosing import build_job
from farm.bisecting.repository import Checkout, Repository
from farm.config import load_config
from farm.core.selection import EVERYTHING
from tests.bisecting.commits import Source
from tests.project import target

# Like make, it goes by times. Like CMake, it reads its settings only once.
BUILD = """
[ -e "$FARM_WORK/settings" ] || cp CMakeLists.txt "$FARM_WORK/settings"
for file in a b; do
  if [ ! -e "$FARM_WORK/$file" ] || [ $file -nt "$FARM_WORK/$file" ]; then
    cp $file "$FARM_WORK"; printf $file >>"$FARM_OUT/compiled"
  fi
done
cp "$FARM_WORK"/* "$FARM_OUT"; touch "$FARM_OUT/farm-model-runner"
"""


def test_a_build_is_incremental_until_the_build_system_or_the_recipe_changes(project):
    source, state = Source(project.folder / "src"), project.folder / ".farm"
    first = source.commit("Start", {"a": "1", "b": "1", "CMakeLists.txt": "old"})
    second = source.commit("Change b", {"b": "2"})
    third = source.commit("Change the settings", {"CMakeLists.txt": "new"})

    def built(commit, command=BUILD):
        build, bundle = {"source": "src", "command": command}, {"path": "out", "tests": []}
        project.configure({"desk": target()}, build=build, bundle=bundle)
        config = load_config(project.folder / "farm.yaml")
        job, repository = build_job(config, EVERYTHING), Repository(source.folder)
        with commit_builds(config, job, repository, state, print, docker=False) as builds:
            folder = builds.bundle_of(commit)
            assert clear_builds(state, 0, dry_run=False) == 0  # They are in use.
        return [(folder / name).read_text() for name in ("compiled", "b", "settings")]

    assert built(second) == ["ab", "2", "old"]
    assert built(first) == ["b", "1", "old"]
    assert built(third) == ["ab", "2", "new"]
    assert built(first, f"{BUILD}:") == ["ab", "1", "old"]
    assert clear_builds(state, 0, dry_run=True) == clear_builds(state, 0, dry_run=False) == 4
    assert not list(state.rglob("settings"))


def test_a_build_tree_is_not_kept_when_files_come_or_go_or_a_submodule_moves(project):
    library, source = Source(project.folder / "library"), Source(project.folder / "src")
    library.commit("Start", {"CMakeLists.txt": "old"})
    source.git("submodule", "add", "-q", library.folder, "lib")
    first = source.commit("Start")
    added = source.commit("Add a plugin", {"plugin": ""})
    library.commit("Change the settings", {"CMakeLists.txt": "new"})
    source.git("-C", "lib", "pull", "-q")
    moved = source.commit("Update the library")
    # Like CMake, it looks for files and reads settings only once.
    command = """
    [ -e "$FARM_WORK/seen" ] || echo * $(cat lib/CMakeLists.txt) >"$FARM_WORK/seen"
    cp "$FARM_WORK/seen" "$FARM_OUT"; touch "$FARM_OUT/farm-model-runner"
    """
    build, bundle = {"source": "src", "command": command}, {"path": "out", "tests": []}
    project.configure({"desk": target()}, build=build, bundle=bundle)
    config, repository = load_config(project.folder / "farm.yaml"), Repository(source.folder)
    job = build_job(config, EVERYTHING)
    expected = {first: "lib old\n", added: "lib plugin old\n", moved: "lib plugin new\n"}

    for name, order in {"on": [first, added, moved], "back": [moved, added, first]}.items():
        state = project.folder / name
        with commit_builds(config, job, repository, state, print, docker=False) as builds:
            seen = {commit: (builds.bundle_of(commit) / "seen").read_text() for commit in order}
        assert seen == expected


@pytest.mark.parametrize("option", ["--filter=blob:none", "--depth=3", "--sparse"])
def test_a_clone_that_lacks_things_still_gives_whole_commits(option, tmp_path, monkeypatch):
    library, source = Source(tmp_path / "library"), Source(tmp_path / "upstream")
    library.commit("Start", {"file": "submodule"})
    source.commit("Start")
    before = source.commit("Copy the library", {"vendor/file": "copy"})
    source.git("rm", "-rq", "vendor")
    source.git("submodule", "add", "-q", "../library", "vendor")
    after = source.commit("Make it a submodule")
    source.commit("Go on")
    source.git("config", "uploadpack.allowFilter", "true")
    clone = tmp_path / "clone"
    subprocess.run(["git", "clone", "-q", option, source.folder.as_uri(), clone], check=True)
    monkeypatch.setenv("GIT_CONFIG_PARAMETERS", "'protocol.file.allow=always'")
    monkeypatch.setenv("GIT_DIR", str(library.folder / ".git"))  # As in a hook.

    checkout = Checkout(clone / ".farm/checkout", Repository.around(clone))
    for commit, text in [(after, "submodule"), (before, "copy"), (after, "submodule")]:
        checkout.switch_to(commit)
        assert (checkout.folder / "vendor/file").read_text() == text
