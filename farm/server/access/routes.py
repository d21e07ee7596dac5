"""Routes that name the roles that may use them. The gate keeps every other route closed."""

from collections.abc import Callable
from typing import Any

from msgspec import Struct
from starlette.requests import HTTPConnection
from starlette.routing import BaseRoute, Route, WebSocketRoute

from farm.lab.tokens import Role

READERS = (Role.READ, Role.RUN)


class Caller(Struct, frozen=True):
    name: str
    """The token's, which for a worker is the worker's."""
    role: Role


class _Allowing:
    roles: tuple[Role, ...]


class _Route(Route, _Allowing):
    pass


class _SocketRoute(WebSocketRoute, _Allowing):
    pass


def route(method: str, path: str, endpoint: Callable[..., Any], *roles: Role) -> Route:
    made = _Route(path, endpoint, methods=[method])
    made.roles = roles
    return made


def socket_route(path: str, endpoint: Callable[..., Any], *roles: Role) -> WebSocketRoute:
    made = _SocketRoute(path, endpoint)
    made.roles = roles
    return made


def roles_of(route: BaseRoute) -> tuple[Role, ...]:
    return route.roles if isinstance(route, _Allowing) else ()


def caller_of(connection: HTTPConnection) -> Caller:
    caller: Caller = connection.scope["user"]
    return caller
