"""Getting a request ready for a server: its order, and the files that the server lacks."""

import secrets
from collections.abc import Callable
from functools import partial
from time import monotonic

from msgspec.structs import replace

from farm.client.server import Server
from farm.config.paths import usual_state
from farm.core.words import plural
from farm.engine import Request
from farm.lab.api import ServerApi
from farm.lab.orders import order_to_json
from farm.lab.packing import pack
from farm.lab.protocol import Submission


def prepare(
    request: Request, label: str | None, server: Server, tell: Callable[[str], None]
) -> Submission:
    """It uploads the files, and starts nothing, so it may be interrupted."""
    started = monotonic()
    # A config with no `name` must have the same history from each client, whatever its FARM_STATE.
    packed = pack(replace(request, state_dir=usual_state(request.config.path)))
    sources = {digest: content.source for digest, content in packed.files.items()}
    if lacking := server.call(lambda api: api.missing(sources)):
        size = sum(packed.files[digest].size for digest in lacking)
        tell(f"Sending {plural(len(lacking), 'file')} to the server ({size / 1e6:,.1f} MB).")
    for digest, file in lacking.items():
        server.call(partial(ServerApi.upload, digest=digest, file=file))
    # The server has the results of a resumed run, and they may not fit in one request.
    order = replace(packed.order, earlier=())
    if order.deadline is not None:
        order = replace(order, deadline=order.deadline - (monotonic() - started))
    return Submission(order_to_json(order), secrets.token_hex(16), label)
