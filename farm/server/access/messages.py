"""Reading a request's body within a limit and a deadline, and answering with a message."""

from collections.abc import AsyncIterator

import anyio
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect, Request
from starlette.responses import Response

from farm.lab.protocol import MAX_MESSAGE_BYTES, Message, decode, encode

_SECONDS_OF_SILENCE = 60
_SMALL_BYTES = 16 << 10
"""Such a message takes less time to decode than to hand to a thread."""


async def chunks_of(request: Request, limit: int) -> AsyncIterator[bytes]:
    """A body that says that it is too large is refused before any of it is read."""
    too_large = HTTPException(413, f"The server takes at most {limit:,} bytes in this request.")
    if int(request.headers.get("content-length", 0)) > limit:
        raise too_large
    stream, size = request.stream(), 0
    while True:
        try:
            with anyio.fail_after(_SECONDS_OF_SILENCE):
                chunk = await anext(stream, None)
        except (TimeoutError, ClientDisconnect) as error:
            raise HTTPException(408, "The rest of the request did not come.") from error
        if chunk is None:
            return
        if (size := size + len(chunk)) > limit:
            raise too_large
        yield chunk


async def read_body(request: Request, limit: int = MAX_MESSAGE_BYTES) -> bytes:
    return b"".join([chunk async for chunk in chunks_of(request, limit)])


async def read_message(request: Request, kind: type[Message]) -> Message:
    body = await read_body(request)
    if len(body) <= _SMALL_BYTES:
        return decode(body, kind)
    return await anyio.to_thread.run_sync(decode, body, kind)


def message_response(message: object) -> Response:
    return Response(encode(message), media_type="application/json")
