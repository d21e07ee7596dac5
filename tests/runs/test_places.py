"""Where bundles and workdirs lie never changes which libraries are tested."""

import shutil

import pytest

from tests.lab.compilers import compile_cxx
from tests.project import FIXTURES, Project, target


@pytest.mark.parametrize("name", ["run-12:30", "a;b", "$LIB"])
def test_a_default_workdir_that_the_loader_would_misread_is_refused(tmp_path, name):
    project = Project(tmp_path / name)
    project.bundle("scripted")
    project.configure({"desk": target()})
    run = project.run()
    assert (run.status, run.causes, run.results) == (3, ["workdir-unusable"], [])


def test_a_library_folder_that_the_loader_would_split_is_refused(project):
    folder = project.bundle("scripted") / "a:b"
    folder.mkdir()
    (folder / "libv.so").touch()
    project.configure({"desk": target()})
    assert project.run().causes == ["bundle-invalid"]


def test_a_workdir_inside_the_bundle_is_refused_before_it_is_made(project):
    workdir = project.bundle("scripted") / "work"
    project.configure({"desk": target(workdir=str(workdir))})
    assert project.run().causes == ["workdir-unusable"]
    assert not workdir.exists()


def test_targets_share_a_workdir_by_any_route(project, sshd):
    (project.bundle("scripted") / "data").write_bytes(bytes(20_000_000))
    workdir = sshd.host_path(sshd.new_workdir())
    workdir.mkdir()
    (project.folder / "link").symlink_to(workdir)
    routes = {"a": target(workdir=str(workdir)), "b": target(workdir="link")}
    project.configure({**routes, "c": target(sshd, workdir=str(workdir))})
    run = project.run("--case", "one")
    assert (run.causes, [result["outcome"] for result in run.results]) == ([], ["passed"] * 3)


def test_a_built_in_path_is_a_problem_only_where_it_holds_another_library(project):
    library = compile_cxx([FIXTURES / "empty.cpp"], flags=["-shared"], name="libempty.so")
    tree = project.folder / "tree"
    flags = [f"-L{library.parent}", "-Wl,--no-as-needed,--disable-new-dtags", "-lempty"]
    flags += ["-shared", f"-Wl,-rpath,{tree}"]
    bundle = project.bundle("scripted")
    shutil.copy(compile_cxx([FIXTURES / "empty.cpp"], flags=flags, name="libuser.so"), bundle)
    shutil.copy(library, bundle)
    project.configure({"desk": target()})
    assert project.run("--case", "one").status == 0

    tree.mkdir()
    shutil.copy(library, tree)
    assert project.run("--case", "one").status == 0

    (tree / library.name).write_bytes(library.read_bytes() + b"older")
    run = project.run("--case", "one")
    assert (run.status, run.causes, run.results) == (3, ["library-shadowed"], [])
    assert f"{tree}/libempty.so" in run.report["problems"][0]["message"]
