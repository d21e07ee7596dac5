"""Putting a server together."""

from collections.abc import Collection, Sequence

from starlette.applications import Starlette
from starlette.exceptions import HTTPException
from starlette.middleware import Middleware
from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import BaseRoute
from starlette.types import Lifespan

from farm.core.errors import FarmError, UsageError
from farm.server import api, pages
from farm.server.device_polling import DevicePoller
from farm.server.guards import HostGuard, SafeHeaders
from farm.server.pages.layout import error_page
from farm.server.sources import Sources, sources_of


def create_app(
    sources: Sources,
    *,
    hosts: Collection[str] | None = (),
    routes: Sequence[BaseRoute] = (),
    middleware: Sequence[Middleware] = (),
    lifespan: Lifespan[Starlette] | None = None,
) -> Starlette:
    """It answers to loopback's names and to `hosts`, or with None to any name.

    `routes` are tried before its own. `middleware` sees each request whose Host was accepted.
    """
    guards = [Middleware(SafeHeaders)]
    if hosts is not None:
        guards.append(Middleware(HostGuard, hosts=hosts))
    app = Starlette(
        routes=[*routes, *api.ROUTES, *pages.ROUTES],
        middleware=[*guards, *middleware],
        exception_handlers={HTTPException: _refusal, FarmError: _refusal},
        lifespan=lifespan,
    )
    app.state.sources = sources
    app.state.release_requests = lambda: None
    app.state.device_poller = DevicePoller(
        sources.devices or sources.configured_devices, sources.workers
    )
    return app


def _refusal(request: Request, error: Exception) -> Response:
    if not isinstance(error, HTTPException):
        error = HTTPException(400 if isinstance(error, UsageError) else 500, str(error))
    if request.scope["path"].startswith("/api/"):
        response = api.json_response({"error": error.detail}, error.status_code)
    else:
        response = error_page(error.status_code, sources_of(request).completed(error.detail))
    response.headers.update(error.headers or {})
    return response
