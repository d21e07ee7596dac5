"""The routes by which files enter and leave the server's cache."""

from collections.abc import Callable, Iterator

import anyio
from starlette.concurrency import run_in_threadpool
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import FileResponse, Response
from starlette.routing import Route

from farm.lab import protocol
from farm.lab.errors import CannotKeep, WrongContent
from farm.lab.files import FileCache
from farm.lab.protocol import Digests
from farm.lab.tokens import Role
from farm.server.access.messages import chunks_of, message_response, read_message
from farm.server.access.routes import caller_of, route

MayDownload = Callable[[str, str], bool]
"""Whether the worker of that name has an open share with that digest. It is called in a thread."""

_UPLOADS_AT_ONCE = 64


def file_routes(cache: FileCache, may_download: MayDownload) -> list[Route]:
    # Threads of their own, so that slow uploads hold up no page and no result.
    uploaders = anyio.CapacityLimiter(_UPLOADS_AT_ONCE)

    async def missing(request: Request) -> Response:
        asked = await read_message(request, Digests)
        absent = await run_in_threadpool(cache.missing, asked.digests)
        return message_response(Digests(tuple(absent)))

    async def upload(request: Request) -> Response:
        digest = request.path_params["digest"]
        body = chunks_of(request, cache.max_file_bytes)

        async def next_chunk() -> bytes | None:
            return await anext(body, None)

        def chunks() -> Iterator[bytes]:
            while (chunk := anyio.from_thread.run(next_chunk)) is not None:
                yield chunk

        try:
            await anyio.to_thread.run_sync(cache.add, digest, chunks(), limiter=uploaders)
        except WrongContent as error:
            raise HTTPException(422, str(error)) from error
        except CannotKeep as error:
            raise HTTPException(507, f"On the server: {error}") from error
        return Response(status_code=204)

    def download(request: Request) -> Response:
        worker, digest = caller_of(request).name, request.path_params["digest"]
        file = cache.path(digest)
        if not may_download(worker, digest):
            raise HTTPException(403, f"No open share of {worker} has the file {digest}.")
        if cache.missing([digest]):
            raise HTTPException(404, f"The server no longer has the file {digest}.")
        return FileResponse(file, media_type="application/octet-stream")

    return [
        route("POST", protocol.MISSING_FILES, missing, Role.RUN),
        route("PUT", protocol.FILE, upload, Role.RUN),
        route("GET", protocol.FILE, download, Role.WORKER),
    ]
