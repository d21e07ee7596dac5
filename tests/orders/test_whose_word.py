"""What an order decides, what only the worker does, and which orders are refused."""

import json
import os
from pathlib import Path

import pytest
from msgspec import to_builtins
from msgspec.structs import replace

from farm.config import Config, Target
from farm.core.cells import Case, Cell, Kind
from farm.core.errors import ConfigError, Fault, UsageError
from farm.core.selection import EVERYTHING, Selection
from farm.engine import Request, make_plan
from farm.engine.request import Durations, Pick
from farm.lab.checking import order_from_json
from farm.lab.orders import Settings, order_to_json, share_of
from farm.lab.packing import AS_THEY_ARE, pack
from farm.lab.unpacking import OWN_CONFIG, OWN_TARGET, prune_unpacked
from farm.models.bundle import load_model
from farm.models.graph import InvalidModel
from tests.models.networks import chain
from tests.orders.hosts import WORKER, far_target, request_of

MODEL = Case.named(Kind.MODEL, "net")

FROM_THE_ORDER = {
    Config: [*Settings.__struct_fields__, "name", "models", "criteria"],
    Target: ["name", "platform", "backends", "tflite", "bundle", "uses_bundled_tflite"],
    Request: [*AS_THEY_ARE, "failed_builds", "received"],
}
FROM_THE_WORKER = {Config: OWN_CONFIG, Target: OWN_TARGET, Request: ["state_dir", "keeps_state"]}
FROM_BOTH = {Config: ["targets"], Target: ["env", "runtime"], Request: ["config"]}
ONLY_FOR_THE_CLIENT = {Config: ["expectations_file"], Target: ["build"], Request: []}


@pytest.fixture(autouse=True)
def lab(project, cache):
    for folder in ("bundle", "models/net"):
        (project.folder / folder).mkdir(parents=True)
    (project.folder / "bundle/libx.so.1").write_text("code")
    (project.folder / "bundle/libx.so").symlink_to("libx.so.1")
    (project.folder / "models/net/net.tflite").write_bytes(chain(1))
    (project.folder / "models/net/model.yaml").touch()

    def request(targets=None, selection=EVERYTHING, **keys):
        keys = {"bundle": {"path": "bundle"}, "models": ["models/*"], **keys}
        project.configure(targets or {"board": far_target()}, **keys)
        return request_of(project, selection)

    return request


@pytest.mark.parametrize("kind", [Config, Target, Request])
def test_every_field_has_one_source(kind):
    """For a new field, decide whose it is in `pack` and `unpack`, and then list it here."""
    lists = (FROM_THE_ORDER, FROM_THE_WORKER, FROM_BOTH, ONLY_FOR_THE_CLIENT)
    assert sorted(field for each in lists for field in each[kind]) == sorted(kind.__struct_fields__)


def test_how_a_device_is_reached_is_the_workers_alone(lab, worker, cache):
    def reaching(name, **keys):
        reach = {"host": f"{name}.example", "recover": name, "workdir": name, "launcher": [name]}
        return {"board": far_target(transport="ssh", identity_file=name, **reach, **keys)}

    worker.configure(reaching("own", slots=3, env={"A": "own", "B": "own"}), timeout=1)
    building = {"source": ".", "command": "theirs"}
    request = lab(reaching("theirs", env={"B": "sent"}, build=building), timeout=77)
    order = worker.receive(request)
    assert "theirs" not in order_to_json(order)

    unpacked = worker.unpack(order).request
    board, own = unpacked.config.target("board"), worker.config.target("board")
    assert all(getattr(board, field) == getattr(own, field) for field in OWN_TARGET)
    assert (board.env, board.build) == ((("A", "own"), ("B", "sent")), None)
    assert (unpacked.config.timeout, board.tflite) == (77, ("2.7",))
    paths = []
    to_builtins(unpacked, enc_hook=lambda path: paths.append(path))
    assert paths
    assert all(path.is_relative_to(cache) or path.is_relative_to(worker.folder) for path in paths)


def test_a_share_has_only_its_own_but_knows_every_backend(lab, project, worker):
    (project.folder / "other").mkdir()
    (project.folder / "other/file").write_text("for room-b")
    theirs = far_target(worker="room-b", backends=["Npu"], bundle={"path": "other"}, env={"K": "v"})
    request = lab({"board": far_target(), "phone": theirs})
    gone = Cell("gone", "2.7", "CpuRef")
    cells = (*request.cells, gone)
    picks, durations = [Pick(c, MODEL) for c in cells], [Durations(c, {}) for c in cells]
    order = worker.receive(replace(request, cells=cells, picks=picks, durations=durations))
    assert order.workers == [WORKER, "room-b"]
    ours, other = (share_of(order, name) for name in order.workers)
    assert sorted(map(str, ours.cells + other.cells)) == sorted(map(str, cells))
    assert {each.cell.target for each in (*ours.picks, *ours.durations)} == {"board", "gone"}
    assert len(order.files.keys() - ours.files.keys()) == 1
    assert '"K"' not in order_to_json(ours)
    assert worker.unpack(order).request.config.known_backends == request.config.known_backends
    assert share_of(order, "stranger").cells == ()


def test_a_finished_run_can_be_resumed_with_no_worker(lab, worker):
    assert worker.receive(replace(lab(), cells=(), run_id="done")).workers == []


@pytest.mark.parametrize(
    ("asked", "used"),
    [
        (None, "/own/new"),
        ("/own/python", "/own/python"),
        ("{bundle}/python", "{bundle}/python"),
        ("/bin/other", None),
        ("{bundle}/../other", None),
    ],
)
def test_a_runtime_is_the_workers_or_in_the_bundle(lab, worker, asked, used):
    new = {"when": {"tflite": "2.7"}, "runtime": "/own/new", "skip": "only for local runs"}
    worker.configure(
        {"board": far_target(transport="local")}, runtime="/own/python", overrides=[new]
    )
    as_override = [{"when": {"name": "net"}, "runtime": asked}] if asked else None
    for keys in ({"runtime": asked}, {"overrides": as_override}):
        unpacked = worker.unpack(worker.receive(lab(**keys)))
        request = unpacked.request
        if used:
            settings = request.config.settings(request.cells[0], MODEL)
            assert (settings.runtime, settings.skip) == (used, None)
        else:
            assert request.cells == ()
            assert f"does not offer the runtime {asked}" in unpacked.problems[0].message


@pytest.mark.parametrize(
    ("own", "devices", "why"),
    [
        (far_target(transport="local", worker="room-b"), (), "does not offer board"),
        (far_target(), (), "does not offer board"),
        (far_target(transport="local", platform="linux-armv7"), (), "as linux-armv7, not"),
        (far_target(transport="local"), ("spare",), "no device of board that --device chose"),
    ],
)
def test_a_target_that_does_not_fit_is_a_problem(lab, worker, own, devices, why):
    worker.configure({"board": own})
    unpacked = worker.unpack(worker.receive(lab(selection=Selection(devices=devices))))
    assert unpacked.request.cells == ()
    assert why in unpacked.problems[0].message


def test_mistakes_in_a_clients_config(lab):
    with pytest.raises(UsageError, match="No worker is named for board"):
        pack(lab({"board": {"transport": "local", "platform": "linux-armv7", "backends": []}}))
    with pytest.raises(ConfigError, match="the key `transport` is missing"):
        lab({"board": {"platform": "linux-armv7", "backends": []}})
    with pytest.raises(ConfigError, match=r"slots: .* the config of the worker room-a"):
        lab({"board": far_target(slots=2)})


def entry(*listed):
    return lambda order: order["bundles"][0]["entries"].append(listed)


def setting(*steps, to):
    def change(order):
        for step in steps[:-1]:
            order = order[step]
        order[steps[-1]] = to

    return change


@pytest.mark.parametrize(
    ("change", "why"),
    [
        (setting("targets", 0, "recover", to="true"), "unknown field `recover`"),
        (setting("selection", "later", to=["x"]), "unknown field `later`"),
        (setting("criteria", "causes", 0, "later", to=1), "unknown field `later`"),
        (setting("settings", "overrides", 0, "when", "later", to=[]), "unknown field `later`"),
        (setting("targets", 0, "env", to=[["A B", ""]]), "not a name that a shell can export"),
        (setting("targets", 0, "tests", to=["/bin/true"]), "no file in the bundle"),
        (setting("targets", 0, "tflite", to=["../2.7"]), "not one word"),
        (setting("targets", 0, "worker", to=None), "none has a worker"),
        (setting("settings", "delegate", to="../x.so"), "no file in the bundle"),
        (setting("settings", "axes", to=[["a", [".."]]]), "not one word"),
        (setting("settings", "axes", to=[[f"a{n}", ["0", "1"]] for n in range(40)]), "limit is"),
        (setting("settings", "timeout", to=float("nan")), "not finite"),
        (setting("settings", "overrides", 0, "changed", to=["path"]), "unknown key"),
        (setting("criteria", "causes", 0, "patterns", to=["("]), "not a regular expression"),
        (setting("cells", 0, "tflite", to="a/b"), "not one word"),
        (setting("cells", to=[]), "none has a worker"),
        (setting("bundles", to=[]), "one for each target"),
        (setting("models", 0, "files", 0, "name", to="../net.tflite"), "no name of a file"),
        (setting("models", 0, "files", 0, "digest", to="../farm.yaml"), "no proper SHA-256"),
        (setting("models", 0, "files", to=[]), "has no file"),
        (entry("file", "../x", 0o644, "0" * 64, 1), "outside the bundle"),
        (entry("file", "libx.so/x", 0o644, "0" * 64, 1), "through the link"),
        (entry("file", "x", 0o644, "../farm.yaml", 1), "no proper SHA-256"),
        (entry("file", "x", 0o644, "0" * 64, 1 << 40), "past the limit"),
        (entry("link", "liby.so", "/lib/liby.so"), "outside the bundle"),
    ],
)
def test_an_order_that_no_config_could_give_is_refused(lab, change, why):
    overrides = [{"when": {"name": "x"}, "retries": 1}]
    request = lab(overrides=overrides, causes=[{"id": "mine", "pattern": "x"}])
    order = json.loads(order_to_json(pack(request).order))
    order_from_json(json.dumps(order))
    change(order)
    with pytest.raises(UsageError, match=why):
        order_from_json(json.dumps(order))


@pytest.mark.parametrize("text", [b"", b"\xff", "[]", "[" * 100_000])
def test_what_is_no_order_is_refused(text):
    with pytest.raises(UsageError, match="cannot be read"):
        order_from_json(text)


def test_a_worker_opens_no_file_that_a_manifest_names(lab, project, worker):
    order = worker.receive(lab())
    (worker.folder / "own.txt").write_text("words of the worker's")
    (project.folder / "bundle/manifest").write_text(f"inputs: [{worker.folder}/own.txt]")
    [listed] = (e for e in worker.receive(lab()).bundles[0].entries if e.path == "manifest")
    model = order.models[0]
    manifest = replace(model.manifest, digest=listed.digest, size=listed.size)
    request = worker.unpack(replace(order, models=(replace(model, manifest=manifest),))).request
    with pytest.raises(InvalidModel, match="names more files than came with it"):
        load_model(request.config.models[0])


def test_files_are_unpacked_once_with_no_link_and_pruned_when_unused(lab, worker, cache):
    order = worker.receive(lab())
    first = worker.unpack(order).request
    assert not any(path.is_symlink() for path in (cache / "received").rglob("*"))
    for digest in order.files:
        worker.files.path(digest).unlink()
    kept = list((cache / "received").glob("*/[!.]*"))
    for folder in kept:
        os.utime(folder, (0, 0))
    assert worker.unpack(order).request == first
    prune_unpacked(days=1)
    assert make_plan(first).workloads[0].bundle().source_of("libx.so").read_text() == "code"

    for folder in kept:
        os.utime(folder, (0, 0))
    prune_unpacked(days=1)
    assert (len(kept), any(map(Path.exists, kept))) == (2, False)
    with pytest.raises(Fault, match="cannot keep the run's files"):
        worker.unpack(order)
