"""The places that a program's loader tries before the bundle."""

import shutil

import pytest

from farm.bundles import elf, load_bundle
from farm.bundles.linkage import detours
from tests.lab.compilers import compile_cxx
from tests.project import FIXTURES


def library(name, *flags):
    flags = ["-shared", "-Wl,--no-as-needed", *flags]
    return compile_cxx([FIXTURES / "empty.cpp"], flags=flags, name=name)


def places(folder, *flags):
    """Of a program that needs liba.so, which needs libb.so."""
    b = library("libb.so")
    a = library("liba.so", f"-L{b.parent}", "-lb")
    for file in (a, b, library("program", f"-L{a.parent}", "-la", *flags)):
        shutil.copy(file, folder)
    (folder / "libdamaged.so").write_bytes(a.read_bytes()[:100])
    return [place for each in detours(load_bundle(folder), "program") for place in each.places]


@pytest.mark.parametrize(
    ("flag", "expected"),
    [
        ("--disable-new-dtags,-rpath,/tree", ["/tree/liba.so", "/tree/libb.so"]),
        ("--disable-new-dtags,-rpath,$ORIGIN:/tree", []),
        ("--enable-new-dtags,-rpath,/tree", []),
    ],
)
def test_only_an_rpath_comes_first_and_it_is_inherited(tmp_path, flag, expected):
    assert places(tmp_path, f"-Wl,{flag}") == expected


def test_a_library_that_is_needed_by_its_absolute_path(tmp_path):
    b = str(library("libb.so"))
    assert places(tmp_path, b) == [b]


def test_each_content_is_read_once(tmp_path, monkeypatch):
    monkeypatch.setenv("FARM_CACHE", str(tmp_path))
    first = elf.read_elf(library("libb.so"), "digest")
    assert first.needed
    assert elf.read_elf(tmp_path / "absent", "digest") == first
