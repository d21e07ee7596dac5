"""The worker's end of the tunnel through the server to its embedded Temporal."""

import asyncio
import logging
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager

import anyio
from anyio.abc import SocketAttribute, SocketStream
from websockets.asyncio.client import connect
from websockets.exceptions import ConnectionClosed, InvalidStatus, WebSocketException

from farm.lab import protocol
from farm.lab.api import ServerApi
from farm.lab.errors import Refused
from farm.lab.tunnel import relay

_SECONDS_BETWEEN_PINGS = 10

_log = logging.getLogger(__name__)


class _Connection(connect):
    def process_redirect(self, exc: Exception) -> Exception:
        return exc  # The token must go nowhere else.


@asynccontextmanager
async def open_tunnel(api: ServerApi, refused: Callable[[Refused], None]) -> AsyncIterator[int]:
    """A free loopback port. A connection to it is closed at once while the server is away."""
    has_warned = False

    async def carry(stream: SocketStream) -> None:
        nonlocal has_warned
        async with stream:
            try:
                async with _connect(api) as socket:
                    has_warned = False
                    await relay(stream, socket, socket.send, ConnectionClosed)
            except (OSError, EOFError, WebSocketException) as error:
                if refusal := _refusal_in(error):
                    refused(refusal)
                elif not has_warned:
                    has_warned = True
                    _log.warning("The tunnel to %s is down, and is tried again: %s", api.url, error)

    async with await anyio.create_tcp_listener(local_host="127.0.0.1") as listener:
        serving = asyncio.create_task(listener.serve(carry))
        try:
            yield listener.extra(SocketAttribute.local_port)
        finally:
            serving.cancel()
            await asyncio.wait([serving])


def _connect(api: ServerApi) -> connect:
    return _Connection(
        f"ws{api.url.removeprefix('http')}{protocol.TUNNEL}",
        additional_headers=api.headers,
        ssl=api.tls,
        proxy=None,
        compression=None,
        ping_interval=_SECONDS_BETWEEN_PINGS,
        ping_timeout=_SECONDS_BETWEEN_PINGS,
        close_timeout=1,
    )


def _refusal_in(error: Exception) -> Refused | None:
    """Only the server's own. A proxy may answer anything while the server starts again."""
    if not isinstance(error, InvalidStatus) or error.response.status_code >= 500:
        return None
    why = protocol.error_in(bytes(error.response.body))
    return Refused(why, error.response.status_code) if why else None
