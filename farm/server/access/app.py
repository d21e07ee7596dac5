"""Putting together a server on which every request needs a token."""

from collections.abc import Collection, Sequence
from importlib.metadata import version

from starlette.applications import Starlette
from starlette.middleware import Middleware
from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import BaseRoute
from starlette.types import Lifespan

from farm.lab import protocol, questions
from farm.lab.files import FileCache
from farm.lab.tokens import Role, Tokens
from farm.server import api, pages
from farm.server.access import signing_in
from farm.server.access.files import MayDownload, file_routes
from farm.server.access.gate import Gate
from farm.server.access.messages import message_response
from farm.server.access.routes import READERS, caller_of, route
from farm.server.access.stored import answer_question
from farm.server.app import create_app
from farm.server.sources import Sources


def create_guarded_app(
    sources: Sources,
    cache: FileCache,
    may_download: MayDownload,
    *,
    hosts: Collection[str] | None = (),
    routes: Sequence[BaseRoute] = (),
    lifespan: Lifespan[Starlette] | None = None,
) -> Starlette:
    """Each of `routes` is closed unless `route` or `socket_route` made it."""
    own = [
        route("GET", protocol.WHOAMI, _whoami, *Role),
        route("GET", signing_in.SIGN_OUT, signing_in.sign_out_page, *READERS),
        route("GET", questions.STORED, answer_question, *READERS),
        *file_routes(cache, may_download),
    ]
    gate = Middleware(Gate, Tokens(sources.state_dir), readable=[*api.ROUTES, *pages.ROUTES])
    return create_app(
        sources, hosts=hosts, routes=[*own, *routes], middleware=[gate], lifespan=lifespan
    )


def _whoami(request: Request) -> Response:
    caller = caller_of(request)
    return message_response(protocol.Identity(caller.name, caller.role, version("delegate-farm")))
