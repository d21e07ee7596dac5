"""A delegate that cannot start is one problem of the bundle or the device, and no model's."""

import shutil

import pytest

from tests.lab.compilers import compile_cxx
from tests.models.networks import chain
from tests.project import target

CREATE = 'extern "C" void* tflite_plugin_create_delegate(char**, char** values)'
DESTROY = 'extern "C" void tflite_plugin_destroy_delegate(void*) {}'
USES_HELPER = f"void* helper(); {CREATE} {{ return helper(); }} {DESTROY}"


@pytest.fixture(scope="module")
def workdir(tmp_path_factory):
    return str(tmp_path_factory.mktemp("work"))


@pytest.fixture
def lab(project, workdir):
    for folder in ("bundle", "device", "models"):
        (project.folder / folder).mkdir()
    for name in ("one", "two"):
        (project.folder / f"models/{name}.tflite").write_bytes(chain(2))
    env = {"LD_LIBRARY_PATH": str(project.folder / "device")}
    project.configure(
        {"board": target(backends=["Npu", "Cpu"], workdir=workdir, env=env)},
        bundle={"path": "bundle", "tests": []},
        delegate="libnpu.so",
        models=["models/*"],
        tflite=["2.9"],
    )
    return project


def library(lab, path, code, *linked):
    source, name = lab.folder / "library.cpp", path.rpartition("/")[2]
    source.write_text(code)
    flags = ["-shared", "-fPIC", f"-Wl,-soname,{name}", "-Wl,--no-as-needed", *map(str, linked)]
    built = compile_cxx([source], flags=flags, name=name)
    shutil.copy(built, lab.folder / path)
    return built


def assert_one_problem_of_the_bundle(lab, cause, words):
    doctor, run = lab.farm("doctor"), lab.run()
    assert doctor.status == 3 and cause in doctor.stdout and words in doctor.stdout
    assert (run.status, run.causes) == (3, [cause])
    assert [(r["outcome"], r["blame"]) for r in run.results] == [("not_run", "bundle")] * 4
    assert "farm repro" not in run.stdout


def test_a_link_that_arrived_as_text(lab):
    helper = library(lab, "bundle/libhelper.so.3", "void* helper() { return 0; }")
    library(lab, "bundle/libnpu.so", USES_HELPER, helper)
    (lab.folder / "bundle/libhelper.so.3").write_text("libhelper.so.3.0")
    assert_one_problem_of_the_bundle(lab, "bad-library", "libhelper.so.3")


def test_a_symbol_that_nothing_defines(lab):
    library(lab, "bundle/libnpu.so", USES_HELPER)
    assert_one_problem_of_the_bundle(lab, "missing-symbol", "_Z6helperv")


def test_a_library_that_is_no_delegate(lab):
    library(lab, "bundle/libnpu.so", "int other() { return 0; }")
    assert_one_problem_of_the_bundle(lab, "missing-symbol", "tflite_plugin_create_delegate")


@pytest.mark.parametrize("own_code", [USES_HELPER, "int thin_wrapper;"], ids=["symbol", "entry"])
def test_what_a_library_of_the_device_brings_in_turn_is_not_missing(lab, own_code):
    inner = library(lab, "device/libinner.so", f"void* helper() {{ return 0; }} {USES_HELPER}")
    outer = library(lab, "device/libouter.so", "int outer;", inner)
    library(lab, "bundle/libnpu.so", own_code, outer)
    assert lab.farm("doctor").status == 0


def test_a_missing_accelerator_holds_up_only_its_own_backend(lab):
    complain = """if (*values[0] == 'N') puts("Failed to open /dev/ethosu0");"""
    code = f"#include <stdio.h>\n{CREATE} {{ {complain} return 0; }} {DESTROY}"
    library(lab, "bundle/libnpu.so", code)
    run = lab.run()
    assert run.causes == ["no-accelerator"]
    assert {(r["backend"], r["outcome"], r["blame"]) for r in run.results} == {
        ("Npu", "not_run", "device"),
        ("Cpu", "failed", "delegate"),
    }
    assert "delegate-not-created: 2 failures" in run.stdout
    assert "farm repro" not in run.stdout
