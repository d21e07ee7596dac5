"""Building from a changed source, and what `farm demo --armnn` says where it cannot work."""

import shutil

import pytest

from farm.core.errors import RuntimeFault
from farm.demo.armnn.building import ArmnnBuild
from farm.demo.armnn.packages import armnn_source
from farm.demo.folder import open_lab_folder
from tests.armnn.real_lab import needing_debian


@pytest.mark.xdist_group("armnn")
def test_a_changed_copy_of_the_source_compiles_only_what_has_changed(tmp_path):
    with needing_debian():
        original = ArmnnBuild().delegate()
    source = shutil.copytree(armnn_source(), tmp_path / "source")
    said = []
    assert ArmnnBuild(said.append, source).delegate() == original

    (source / "delegate/classic/src/SharedFunctions.cpp").write_text("#error changed file\n")
    with pytest.raises(RuntimeFault, match="changed file"):
        ArmnnBuild(said.append, source).delegate()
    assert [line.split()[-1] for line in said] == ["SharedFunctions.cpp"]

    shutil.copytree(armnn_source(), source, dirs_exist_ok=True)
    for header in (source / "delegate/classic").rglob("*.hpp"):
        header.write_text("#include <changed_header>\n")
    with pytest.raises(RuntimeFault, match="changed_header"):
        ArmnnBuild(source=source).delegate()


def test_a_host_without_apt_is_told_so(project, tmp_path_factory, monkeypatch):
    monkeypatch.setenv("FARM_CACHE", str(tmp_path_factory.mktemp("cache")))
    monkeypatch.setenv("PATH", str(tmp_path_factory.mktemp("no-programs")))

    finished = project.farm("demo", "--armnn")

    assert finished.status == 3
    assert "has no apt-get" in finished.stderr
    assert not any((project.folder / "farm-demo").iterdir())


def test_a_folder_that_holds_the_other_demo_is_refused_and_left_alone(project):
    with open_lab_folder(project.folder / "farm-demo", print) as lab:
        lab.write("farm.yaml", "the example's")

    finished = project.farm("demo", "--armnn")

    assert finished.status == 2
    assert "Name a new or empty folder" in " ".join(finished.stderr.split())
    assert sorted(path.name for path in lab.root.iterdir()) == [".farm-demo", "farm.yaml"]
