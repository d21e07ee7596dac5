from pathlib import Path

import pytest

from farm.core.errors import UsageError
from farm.demo import create_lab
from farm.demo.folder import open_lab_folder


def write(root: Path, text: str) -> list[str]:
    said = []
    with open_lab_folder(root, said.append) as lab:
        lab.write("notes/a.txt", text)
    return said


def test_a_folder_of_other_files_is_refused_untouched(tmp_path):
    (tmp_path / "farm.yaml").write_text("mine")
    with pytest.raises(UsageError, match="did not make"):
        create_lab(tmp_path, print)
    assert [(path.name, path.read_text()) for path in tmp_path.iterdir()] == [("farm.yaml", "mine")]


@pytest.mark.parametrize("name", ["file", "file/below"])
def test_a_file_is_no_place_for_a_lab(tmp_path, name):
    (tmp_path / "file").touch()
    with pytest.raises(UsageError, match="cannot make a lab"):
        create_lab(tmp_path / name, print)


def test_an_untouched_file_is_brought_up_to_date(tmp_path):
    write(tmp_path, "old")
    assert write(tmp_path, "new") == []
    assert (tmp_path / "notes/a.txt").read_text() == "new"


def test_an_edited_file_is_kept_until_it_is_deleted(tmp_path):
    file = tmp_path / "notes/a.txt"
    write(tmp_path, "old")
    file.write_text("mine")
    assert write(tmp_path, "new") == ["Keeping your notes/a.txt. Delete it to get the demo's."]
    assert file.read_text() == "mine"
    file.unlink()
    write(tmp_path, "new")
    assert file.read_text() == "new"


def test_a_folder_is_replaced_whole_unless_the_user_added_to_it(tmp_path):
    def make(name):
        def fill(folder):
            folder.mkdir()
            (folder / name).touch()

        with open_lab_folder(tmp_path, print) as lab:
            lab.make("bundle", name, fill)
        return {path.name for path in (tmp_path / "bundle").iterdir()}

    make("first")
    assert make("second") == {"second"}
    (tmp_path / "bundle/mine").touch()
    assert make("third") == {"second", "mine"}


def test_nothing_is_overwritten_when_the_record_is_damaged(tmp_path):
    write(tmp_path, "old")
    (tmp_path / ".farm-demo/written.json").write_text("{")
    write(tmp_path, "new")
    assert (tmp_path / "notes/a.txt").read_text() == "old"
