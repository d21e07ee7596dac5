"""The embedded Temporal or the lab's own, and the way in for workers."""

from collections.abc import AsyncIterator, Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import anyio
from starlette.exceptions import HTTPException
from starlette.routing import BaseRoute
from starlette.websockets import WebSocket, WebSocketDisconnect

from farm.lab import protocol
from farm.lab.tokens import Role
from farm.lab.tunnel import relay
from farm.server.access import socket_route
from farm.server.temporal.embedded import EmbeddedTemporal, fetch_program

Temporal = EmbeddedTemporal | str
"""A string is the address of the lab's own."""

_CLOSED = (WebSocketDisconnect, RuntimeError)
"""uvicorn raises the second for a socket that it has closed itself, as after a lost ping."""


@contextmanager
def open_temporal(
    state_dir: Path, address: str | None, tell: Callable[[str], None]
) -> Iterator[Temporal]:
    """Without an address, it starts the embedded one, and returns once that answers."""
    if address is not None:
        yield address
        return
    with EmbeddedTemporal(fetch_program(tell), state_dir / "temporal") as embedded:
        yield embedded


def temporal_routes(temporal: Temporal) -> list[BaseRoute]:
    async def tunnel(socket: WebSocket) -> None:
        if isinstance(temporal, str):
            raise HTTPException(
                409, f"The server uses the lab's own Temporal. Add `--temporal {temporal}`."
            )
        try:
            stream = await anyio.connect_tcp("127.0.0.1", temporal.port)
        except OSError as error:
            raise HTTPException(503, "The server's Temporal is starting again.") from error
        async with stream:
            try:
                await socket.accept()
            except OSError:  # The worker did not wait for a busy server.
                return
            await relay(stream, _messages_of(socket), socket.send_bytes, *_CLOSED)
        with suppress(*_CLOSED):
            await socket.close()

    return [socket_route(protocol.TUNNEL, tunnel, Role.WORKER)]


async def _messages_of(socket: WebSocket) -> AsyncIterator[bytes]:
    while data := (await socket.receive()).get("bytes"):
        yield data
