"""Packing, JSON, unpacking and `execute` must give what a local run gives."""

import re
import shutil

import numpy as np
from msgspec.structs import replace

from farm.bundles import load_bundle
from farm.bundles.cache import user_cache
from farm.core.runs import ExitStatus
from farm.core.selection import EVERYTHING
from farm.engine.request import FailedBuild
from farm.reports.commands import commands_of
from farm.runs.recording import RecordedRun
from farm.runs.reruns import request_failures, request_rest
from farm.runs.series import store_of
from farm.runs.steps import _speeds_before
from tests.lab.tflite_library import launcher, tflite_library
from tests.orders.hosts import far_target, request_of
from tests.project import NATIVE, target
from tests.runs.slowing import WIDTH, SlowingLab

PID = re.compile(r"pid=\d+")


def findings(run):
    """All but times and process ids."""
    commands = commands_of(run)
    return {
        "status": run.exit_code,
        "criteria": run.criteria,
        "models": run.models,
        "revision": run.revision,
        "problems": {
            (each.tflite, each.variant, each.cause, each.message) for each in run.problems
        },
        "cells": [(each.cell, each.status, each.bundle, each.observed) for each in run.cells],
        "results": [
            (r.cell, r.case, r.outcome, r.cause, r.blame, PID.sub("", r.output), len(r.attempts))
            for r in run.results
        ],
        "reruns": [commands.rerun(each) for each in run.results if run.is_failed_by(each)],
    }


def both_ways(request, worker):
    local = RecordedRun(request).run()
    order = worker.receive(request)
    with store_of(request.config, request.state_dir) as store:
        far = worker.run(order, store)
    assert findings(far) == findings(local)
    assert f"{user_cache()}/received" not in worker.said
    return far


def test_binaries_with_axes_overrides_known_failures_and_faulty_bundles(project, worker):
    bundle = project.bundle("scripted", tflite="good")
    (bundle / "DelegateUnitTests").symlink_to("delegate/scripted")
    (bundle / "delegate/DelegateUnitTests").rename(bundle / "delegate/scripted")
    (bundle / "farm-build.json").write_text('{"source": "abc123"}')
    (bundle / "private").mkdir(0o700)
    (bundle / "private/caf\udce9").touch(0o400)
    (bundle / "dangling").symlink_to("/no/such/file")
    shutil.copytree(bundle, bundle.with_name("stale"), symlinks=True)
    bundle.with_name("empty").mkdir()
    (project.folder / "known.yaml").write_text("- {when: {name: one}, reason: as ever}")
    workdir = str(project.folder / "work")  # The same for both, since the cases print it.
    worker.configure({"board": far_target(transport="local", workdir=workdir)})
    project.configure(
        {"board": target(worker="room-a", workdir=workdir, env={"FAIL_AT": "one"})},
        axes={"build": ["good", "stale", "missing", "empty"]},
        bundle={"path": "builds/{platform}/{build}"},
        expectations="known.yaml",
        overrides=[
            {"when": {"name": "three"}, "env": {"FAIL_AT": "three"}, "retries": 1},
            {"when": {"name": "seven"}, "skip": "not today"},
        ],
    )
    failed = FailedBuild(bundle.with_name("stale"), "build-failed", "make said no.")
    request = replace(request_of(project), failed_builds=(failed,), revision="v2")
    run = both_ways(request, worker)

    outcomes = {each.case.name: (each.outcome, run.is_failed_by(each)) for each in run.results}
    assert outcomes["one"] == ("failed", False)
    assert outcomes["three"] == ("failed", True)
    assert outcomes["seven"] == ("skipped", False)
    causes = {each.cause for each in run.problems}
    assert causes == {"build-failed", "bundle-missing", "bundle-invalid"}
    assert (run.cells[0].bundle, run.cells[0].observed["source"]) == (
        load_bundle(bundle).hash,
        "abc123",
    )

    failures = request_failures(request.config, EVERYTHING, run)
    again = both_ways(replace(failures, state_dir=request.state_dir), worker)
    assert [each.case.name for each in again.results] == ["three"]

    rest = worker.unpack(worker.receive(request_rest(request.config, run, None))).request
    assert {dict(cell.variant)["build"] for cell in rest.cells} == {"stale", "missing", "empty"}


def far_slowing_lab(project, worker, **keys):
    lab = SlowingLab(project)
    lab.write_model(layers=1)
    reach = {"launcher": launcher(tflite_library()), "preflight": False, "transport": "local"}
    board = {"board": far_target(backends=["CpuRef"], **reach)}
    worker.configure(board)
    bundle = {"path": "bundle", "tests": []}
    project.configure(board, bundle=bundle, delegate="libexample.so", models=["models/*"], **keys)
    lab.build()
    return lab


def test_models_with_files_from_anywhere_and_one_that_is_cut_short(project, worker):
    far_slowing_lab(project, worker)
    models, values = project.folder / "models", np.arange(WIDTH, dtype=np.float32)[None]
    np.save(project.folder / "in.npy", values)
    (-values).tofile(project.folder / "other.raw")
    for name, expected in (("right", "../../in.npy"), ("wrong", project.folder / "other.raw")):
        (models / name).mkdir()
        (models / name / "model.yaml").write_text(
            "model: ../net.tflite\n"
            "inputs: [{file: ../../in.npy, later: [../../other.raw]}]\n"
            f"outputs: [{expected}]\n"
        )
    (models / "cut.tflite").write_bytes((models / "net.tflite").read_bytes()[:300])
    request = request_of(project)
    run = both_ways(request, worker)
    outcomes = {each.case.name: each.outcome for each in run.results}
    assert outcomes == {"cut": "not_run", "net": "passed", "right": "passed", "wrong": "failed"}
    request_rest(request.config, run, None)  # It refuses if the models' hash differs.

    order = worker.receive(request)
    for each in ("in.npy", "other.raw", "models/net.tflite"):
        (project.folder / each).unlink()
    with store_of(request.config, request.state_dir) as store:
        assert findings(worker.run(order, store)) == findings(run)


def test_a_slowdown_is_confirmed_with_the_bundle_that_the_worker_kept(project, worker):
    lab = far_slowing_lab(project, worker, timing="0.05s")
    request = request_of(project)
    with store_of(request.config, request.state_dir) as store:
        first = worker.run(worker.receive(request), store)
        shutil.rmtree(
            worker.folder / "state/work"
        )  # The device has lost it, and so has the client.
        lab.build(work=900)
        names = [model.name for model in request.config.models]
        speeds = _speeds_before(request.cells, names, first.id, first, store)
        second = worker.run(replace(worker.receive(request), earlier_speeds=speeds), store)
    speed = second.results[0].details["speed"]
    assert [(c["way"], c["finding"]) for c in speed["comparisons"]] == [("in_turn", "slower")]
    assert speed["measured"]["bundle"]["path"] == str(lab.bundle)


def test_a_target_that_the_worker_lacks_is_not_run_and_the_others_are(project, worker):
    project.bundle("scripted")
    project.configure({"board": far_target(), "phone": far_target()})
    request = request_of(project)
    with store_of(request.config, request.state_dir) as store:
        run = worker.run(worker.receive(request), store)
    assert run.exit_code == ExitStatus.INCOMPLETE
    assert [(each.target, each.cause) for each in run.problems] == [("phone", "worker-mismatch")]
    assert {(each.cell.target, each.outcome) for each in run.results} == {("board", "passed")}


def test_a_target_with_no_transport_is_planned_but_not_reached(project):
    project.bundle("scripted")
    project.configure({"board": far_target()})
    assert "worker room-a" in project.farm("targets").stdout
    assert f"board ({NATIVE}, worker room-a)" in project.farm("run", "--dry-run").stdout
    for command in (["run"], ["list"], ["doctor"], ["exec", "board", "--", "true"]):
        done = project.farm(*command)
        assert (done.status, "Only the worker room-a can reach" in done.stderr) == (2, True), (
            command
        )
