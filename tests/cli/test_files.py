"""A user's file is replaced whole or not at all."""

import os
import resource
from contextlib import contextmanager

import pytest

from farm.cli.terminal import leaving_no_stale, write_text
from farm.core.errors import UsageError


@contextmanager
def room_for(size):
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (size, limits[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)


@pytest.mark.parametrize("make_link", [os.symlink, os.link])
def test_a_file_keeps_its_mode_and_links_and_outlives_a_full_disk(tmp_path, make_link):
    file, link = tmp_path / "file", tmp_path / "link"
    file.write_text("older")
    file.chmod(0o640)
    make_link(file, link)
    with pytest.raises(UsageError, match="Cannot write"), room_for(1000):
        write_text("x" * 2000, link)
    assert file.read_text() == "older"
    for text in ("new", "newer and longer"):
        write_text(text, link)
        assert (file.read_text(), file.stat().st_mode & 0o777) == (text, 0o640)
    assert sorted(tmp_path.iterdir()) == [file, link]


def test_a_fifo_is_written_to_and_never_discarded(tmp_path):
    os.mkfifo(fifo := tmp_path / "fifo")
    with os.fdopen(os.open(fifo, os.O_RDONLY | os.O_NONBLOCK)) as reader, leaving_no_stale([fifo]):
        write_text("report", fifo)
        assert reader.read() == "report"
    assert fifo.is_fifo()


def test_a_run_that_never_starts_leaves_no_earlier_report(project):
    (project.folder / "farm.yaml").write_text("nonsense: 1")
    (junit := project.folder / "junit.xml").write_text("yesterday's")
    assert project.farm("run", "--junit", junit, "--dry-run").status == 2
    assert junit.exists()
    assert project.farm("run", "--junit", junit).status == 2
    assert not junit.exists()
