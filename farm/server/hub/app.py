"""Putting together a server that takes runs, and the routes by which it does."""

import asyncio
from collections.abc import AsyncIterator, Awaitable, Callable, Collection, Sequence
from contextlib import asynccontextmanager

from msgspec.structs import replace
from starlette.applications import Starlette
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import BaseRoute, Route

from farm.lab import protocol
from farm.lab.errors import NotYours, OutOfDate
from farm.lab.protocol import Cancel, Events, Presence, Submission
from farm.lab.tokens import Role
from farm.server.access import (
    READERS,
    caller_of,
    create_guarded_app,
    message_response,
    read_message,
    route,
)
from farm.server.hub.hub import Hub
from farm.server.hub.supervision import Workflows
from farm.store import StoreError


def create_hub_app(
    hub: Hub,
    workflows: Workflows,
    *,
    hosts: Collection[str] | None = (),
    routes: Sequence[BaseRoute] = (),
) -> Starlette:
    @asynccontextmanager
    async def lifespan(app: Starlette) -> AsyncIterator[None]:
        async with hub.serving(workflows):
            yield

    app = create_guarded_app(
        replace(hub.sources, devices=hub.workers.devices, workers=hub.workers.statuses),
        hub.cache,
        hub.may_download,
        hosts=hosts,
        routes=[*_routes(hub), *routes],
        lifespan=lifespan,
    )
    app.state.release_requests = hub.release_followers
    return app


def _routes(hub: Hub) -> list[Route]:
    async def submit(request: Request) -> object:
        return await hub.submit(await read_message(request, Submission))

    async def follow(request: Request) -> object:
        return await hub.follow(request.path_params["run"], request.query_params.get("after", ""))

    async def cancel(request: Request) -> None:
        await hub.cancel(request.path_params["run"], (await read_message(request, Cancel)).status)

    async def presence(request: Request) -> None:
        hub.workers.heard(caller_of(request).name, await read_message(request, Presence))

    async def attempt(request: Request) -> object:
        return await hub.begin_attempt(request.path_params["run"], caller_of(request).name)

    async def events(request: Request) -> object:
        group = await read_message(request, Events)
        return await hub.take_events(request.path_params["run"], caller_of(request).name, group)

    return [
        route("POST", protocol.EVENTS, _answering(events), Role.WORKER),
        route("POST", protocol.ATTEMPTS, _answering(attempt, may_be_large=True), Role.WORKER),
        route("POST", protocol.PRESENCE, _answering(presence), Role.WORKER),
        route("POST", protocol.RUNS, _answering(submit), Role.RUN),
        route("POST", protocol.CANCEL, _answering(cancel), Role.RUN),
        route("GET", protocol.PROGRESS, _answering(follow, may_be_large=True), *READERS),
    ]


def _answering(
    handle: Callable[[Request], Awaitable[object]], *, may_be_large: bool = False
) -> Callable[[Request], Awaitable[Response]]:
    async def endpoint(request: Request) -> Response:
        try:
            answer = await handle(request)
        except NotYours as error:
            raise HTTPException(403, str(error)) from error
        except OutOfDate as error:
            raise HTTPException(409, str(error)) from error
        except StoreError as error:
            raise HTTPException(507, f"On the server: {error}") from error
        if answer is None:
            return Response(status_code=204)
        if may_be_large:
            return await asyncio.to_thread(message_response, answer)
        return message_response(answer)

    return endpoint
