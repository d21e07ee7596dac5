"""The middleware that lets a request through only with a token whose role its route names."""

import logging
from collections.abc import Sequence
from contextlib import suppress
from importlib.metadata import version

import anyio
from starlette.datastructures import MutableHeaders
from starlette.exceptions import HTTPException
from starlette.requests import HTTPConnection, Request
from starlette.responses import Response
from starlette.routing import BaseRoute, Match
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from farm.lab.protocol import VERSION, VERSION_HEADER
from farm.lab.tokens import UNKNOWN_TOKEN, Role, Token, Tokens, TokensUnusable
from farm.server.access import signing_in
from farm.server.access.routes import READERS, Caller, roles_of
from farm.server.api import json_response
from farm.server.pages.layout import error_page

_SECONDS_BETWEEN_CHECKS = 0.5
_POLICY_VIOLATION = 1008
_NO_TOKEN = "This server needs a token. Set FARM_TOKEN, or send `Authorization: Bearer TOKEN`."
_CANNOT_CHECK = "The server cannot read its tokens. Its log says why."


class Gate:
    """`readable` are the routes that only show the store, which every reader may use.

    It watches each request for as long as it lasts, and cancels it when its token is revoked. So
    a long poll, a download or a WebSocket needs no check of its own.
    """

    def __init__(self, app: ASGIApp, tokens: Tokens, readable: Sequence[BaseRoute]) -> None:
        self._app = app
        self._tokens = tokens
        self._readable = readable

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] == "lifespan":
            await self._app(scope, receive, send)
            return
        connection, reply = HTTPConnection(scope), _Reply(send)
        try:
            if signing_in.is_form(connection):
                response = await signing_in.answer_form(Request(scope, receive), self._tokens)
                await response(scope, receive, send)
                return
            token, caller = self._identify(connection)
            _check_version(connection)
            self._check_role(scope, caller)
            scope["user"] = caller
            await self._serve_while_live(token, scope, receive, reply)
        except HTTPException as refusal:
            await reply.refuse(connection, receive, refusal)
        except TokensUnusable as error:
            # Not a 401, at which a worker would give up. The cause is not for a stranger to read.
            logging.getLogger(__name__).warning("%s", error)
            await reply.refuse(connection, receive, HTTPException(503, _CANNOT_CHECK))

    def _identify(self, connection: HTTPConnection) -> tuple[Token, Caller]:
        if header := connection.headers.get("authorization"):
            scheme, _, secret = header.partition(" ")
            if scheme.lower() == "bearer" and (token := self._tokens.find(secret.strip())):
                return token, Caller(token.name, token.role)
            raise HTTPException(401, UNKNOWN_TOKEN)
        # Another site can make a browser send its cookie, so that must never change anything.
        if connection.scope.get("method") in ("GET", "HEAD"):
            token = self._tokens.find_by_cookie(signing_in.cookie_in(connection))
            if token and token.role in READERS:
                return token, Caller(token.name, Role.READ)
        raise HTTPException(401, _NO_TOKEN)

    def _check_role(self, scope: Scope, caller: Caller) -> None:
        routes: Sequence[BaseRoute] = scope["app"].routes
        route = next((each for each in routes if each.matches(scope)[0] is Match.FULL), None)
        if route is None:
            raise HTTPException(404, "The server has nothing at this address.")
        roles = READERS if any(route is each for each in self._readable) else roles_of(route)
        if caller.role not in roles:
            needed = f"needs the role {' or '.join(roles)}" if roles else "is open to no role"
            raise HTTPException(
                403, f"The token {caller.name} has the role {caller.role} here, and this {needed}."
            )

    async def _serve_while_live(
        self, token: Token, scope: Scope, receive: Receive, reply: "_Reply"
    ) -> None:
        refusal: Exception | None = None

        def check() -> None:
            nonlocal refusal
            try:
                if not self._tokens.is_live(token):
                    refusal = HTTPException(401, f"The token {token.name} was revoked.")
            except TokensUnusable as error:
                refusal = error
            if refusal:
                tasks.cancel_scope.cancel()

        async def watch() -> None:
            while True:
                await anyio.sleep(_SECONDS_BETWEEN_CHECKS)
                check()

        async def send(message: Message) -> None:
            if not reply.has_begun:
                check()
            if not refusal:
                await reply.send(message)

        async with anyio.create_task_group() as tasks:
            tasks.start_soon(watch)
            await self._app(scope, receive, send)
            tasks.cancel_scope.cancel()
        if refusal:
            raise refusal


class _Reply:
    """The answer to one request, which a refusal replaces or cuts short."""

    def __init__(self, send: Send) -> None:
        self._send = send
        self._last_sent: str | None = None

    @property
    def has_begun(self) -> bool:
        return self._last_sent is not None

    async def send(self, message: Message) -> None:
        if message["type"].endswith("http.response.start"):
            MutableHeaders(scope=message)[VERSION_HEADER] = str(VERSION)
        self._last_sent = message["type"]
        await self._send(message)

    async def refuse(
        self, connection: HTTPConnection, receive: Receive, why: HTTPException
    ) -> None:
        """An HTTP answer that has begun is left unfinished, which closes its connection."""
        if not self.has_begun:
            await _response_to(connection, why)(connection.scope, receive, self.send)
        elif self._last_sent in ("websocket.accept", "websocket.send"):
            with suppress(OSError):  # The other end has gone already.
                await self.send({"type": "websocket.close", "code": _POLICY_VIOLATION})


def _response_to(connection: HTTPConnection, why: HTTPException) -> Response:
    if connection.scope["path"].startswith("/api/"):
        response = json_response({"error": why.detail}, why.status_code)
    elif why.status_code == 401:
        response = signing_in.form()
    else:
        response = error_page(why.status_code, why.detail)
    if why.status_code == 401:
        response.headers["WWW-Authenticate"] = "Bearer"
    return response


def _check_version(connection: HTTPConnection) -> None:
    theirs = connection.headers.get(VERSION_HEADER, str(VERSION))
    if theirs != str(VERSION):
        raise HTTPException(
            426,
            f"This farm speaks protocol {theirs[:20]}, and the server speaks {VERSION}. "
            f"Install the server's version of farm here, which is {version('delegate-farm')}.",
        )
