"""Models are measured in a real run, alone on their machine."""

import shutil

from tests.lab.tflite_library import launcher, tflite_library
from tests.models.networks import network
from tests.models.stateful import forgetful
from tests.project import target

LOGGING = """\
case "$*" in *budget=*) ;; *) echo other >>{log}; exec "$@" ;; esac
echo begins >>{log}; "$@"; status=$?; echo ends >>{log}; exit $status
"""


def lay_out(project, fault, targets):
    """Gives the file in which each runner's process is logged."""
    folder, desk = project.folder, forgetful(project.folder, "TANH", fault)
    shutil.copytree(tflite_library(), folder / "bundle/tflite", symlinks=True)
    shutil.copy(desk.delegate, folder / "bundle")
    (folder / "logging.sh").write_text(LOGGING.format(log=folder / "log"))
    for name in ("one", "two"):
        (folder / f"{name}.tflite").write_bytes(network("TANH"))
    loader = launcher("{bundle}/tflite")  # The shell too gets the bundle's C library.
    logged = [*loader, "/bin/sh", str(folder / "logging.sh"), *loader]
    keys = {"backends": ["CpuRef"], "slots": 2, "launcher": logged}
    project.configure(
        {name: target(workdir=str(folder / name), **keys) for name in targets},
        bundle={"path": "bundle", "tests": []},
        delegate="libforgetful.so",
        delegate_options=desk.options,
        models=["*.tflite"],
        tflite=["own"],
        timing=None,
        overrides=[{"when": {"name": "two"}, "timing": "0.5s"}],
    )
    return folder / "log"


def test_nothing_else_starts_on_the_machine_while_a_model_is_measured(project):
    log = lay_out(project, "none", ["left", "right"])
    run = project.run()
    assert run.status == 0
    assert log.read_text().count("begins\nends\n") == log.read_text().count("begins") >= 8
    for result in run.results:
        details = result["details"]
        assert details["latency"] == details["timing"]["median"]
        assert details["timing"]["budget"] == {"one": 1, "two": 0.5}[result["name"]]
        assert details["reference_timing"]["device"] == result["attempts"][0]["device"]
    assert [each["measured"] for each in project.stored().report["speed"]] == [True] * 4


def test_a_crash_while_measuring_is_told_and_changes_no_verdict(project):
    lay_out(project, "crashes-at-fortieth", ["desk"])
    run = project.run()
    assert (run.status, run.outcomes) == (0, {"one": "passed", "two": "passed"})
    details = run.result("one")["details"]
    assert "timing" not in details
    assert details["latency"] > 0
    assert "SIGSEGV" in details["not_timed"]
    assert "2 models were not timed" in run.stdout
    assert "not timed: with the delegate" in project.farm("report").stdout
