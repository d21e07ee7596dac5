"""Carrying one TCP connection over a WebSocket. Both ends of the tunnel do the same."""

from collections.abc import AsyncIterable, Awaitable, Callable
from contextlib import suppress

import anyio
from anyio.abc import ByteStream


async def relay(
    stream: ByteStream,
    messages: AsyncIterable[bytes | str],
    send: Callable[[bytes], Awaitable[None]],
    *closed: type[Exception],
) -> None:
    """Until either side ends. `closed` is what the WebSocket raises when it has."""
    endings = (*closed, OSError, anyio.BrokenResourceError)

    async def inward() -> None:
        with suppress(*endings):
            async for message in messages:
                if not isinstance(message, bytes):
                    break
                await stream.send(message)
        tasks.cancel_scope.cancel()

    async with anyio.create_task_group() as tasks:
        tasks.start_soon(inward)
        with suppress(*endings):
            async for chunk in stream:
                await send(chunk)
        tasks.cancel_scope.cancel()
