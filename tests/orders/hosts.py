"""A client and a worker in one process, with nothing between them but JSON and files by hash."""

import yaml
from msgspec.structs import replace

from farm.config import load_config
from farm.core.events import ProblemFound
from farm.core.selection import EVERYTHING
from farm.engine import execute, make_request
from farm.engine.serializing import event_from_json, to_json
from farm.lab.checking import order_from_json
from farm.lab.files import FileCache
from farm.lab.orders import order_to_json, share_of
from farm.lab.packing import pack
from farm.lab.unpacking import unpack
from tests.project import NATIVE

WORKER = "room-a"


def far_target(**keys):
    """As a client names one that it cannot reach."""
    return {"worker": WORKER, "platform": NATIVE, "backends": ["CpuRef", "CpuAcc"], **keys}


def request_of(project, selection=EVERYTHING):
    request = make_request(load_config(project.folder / "farm.yaml"), selection)
    return replace(request, state_dir=project.folder / ".farm")


class Worker:
    def __init__(self, folder):
        self.folder = folder
        self.files = FileCache(folder / "files")
        self.configure({"board": far_target(transport="local")})

    def configure(self, targets, **keys):
        file = self.folder / "farm.yaml"
        file.write_text(yaml.safe_dump({"tflite": ["0.1"], "targets": targets, **keys}))
        self.config = load_config(file)

    def receive(self, request):
        """Gives the order as the server would read it."""
        packed = pack(request)
        order = order_from_json(order_to_json(packed.order))
        for digest in self.files.missing(share_of(order, WORKER).files):
            self.files.add(digest, packed.files[digest].read())
        return order

    def unpack(self, order):
        share = order_from_json(order_to_json(share_of(order, WORKER)))
        return unpack(share, WORKER, self.config, self.folder / "state", self.files.path)

    def run(self, order, store):
        """Gives the stored run. The events' text is left in `said`."""
        recorder = store.begin(
            order.selection, order.cells, order.criteria, None, None, order.revision
        )
        self.said = ""

        def emit(event):
            self.said += (text := to_json(event))
            recorder(event_from_json(text))

        unpacked = self.unpack(replace(order, run_id=recorder.run_id))
        for problem in unpacked.problems:
            emit(ProblemFound(problem))
        execute(unpacked.request, emit)
        recorder.finish(None)
        return store.load(recorder.run_id)
