"""A real guarded server on a free loopback port, with routes that stand in for long requests."""

import hashlib
import threading
from contextlib import contextmanager
from dataclasses import dataclass, field

import anyio
import httpx
from starlette.responses import PlainTextResponse, StreamingResponse
from starlette.routing import Route

from farm.lab.api import ServerApi
from farm.lab.files import FileCache
from farm.lab.tokens import Role, Tokens
from farm.server.access import caller_of, create_guarded_app, route, socket_route
from farm.server.listening import listen, server_of, url_of
from farm.server.sources import Sources

FILE_LIMIT = 3 << 20


def digest_of(data):
    return hashlib.sha256(data).hexdigest()


@dataclass
class Served:
    tokens: Tokens
    cache: FileCache
    url: str = ""
    secrets: dict = field(default_factory=dict)
    shares: set = field(default_factory=set)
    polling: threading.Event = field(default_factory=threading.Event)
    http: httpx.Client = field(default_factory=lambda: httpx.Client(trust_env=False, timeout=60))

    def api(self, role):
        return ServerApi(self.url, self.secrets[role])

    def ask(self, method, path, secret=None, headers=None, **request):
        headers = (headers or {}) | ({"Authorization": f"Bearer {secret}"} if secret else {})
        self.http.cookies.clear()
        return self.http.request(method, self.url + path, headers=headers, **request)


@contextmanager
def serving(folder, certificate=None):
    served = Served(Tokens(folder), FileCache(folder / "files", FILE_LIMIT))
    served.secrets = {role: served.tokens.create(f"a-{role}", role) for role in Role}

    async def poll(request):
        served.polling.set()
        await anyio.sleep_forever()

    async def endless():
        yield b"begun"
        await anyio.sleep_forever()

    async def echo(socket):
        await socket.accept()
        async for text in socket.iter_text():
            await socket.send_text(f"{caller_of(socket).name}: {text}")

    def with_status(request):
        return PlainTextResponse("", request.path_params["status"])

    def revoke_self(request):
        served.tokens.revoke(caller_of(request).name)
        return PlainTextResponse("news")

    app = create_guarded_app(
        Sources(folder),
        served.cache,
        lambda worker, digest: (worker, digest) in served.shares,
        routes=[
            Route("/api/unnamed", lambda request: PlainTextResponse("open")),
            route("GET", "/api/poll", poll, Role.RUN),
            route("GET", "/api/endless", lambda request: StreamingResponse(endless()), Role.RUN),
            route("GET", "/api/late", revoke_self, Role.RUN),
            route("GET", "/api/status/{status:int}", with_status, Role.RUN),
            socket_route("/api/echo", echo, Role.WORKER),
        ],
    )
    server = server_of(app, certificate)
    with listen("127.0.0.1", 0) as listener, served.http:
        served.url = url_of(listener, certificate)
        thread = threading.Thread(target=server.run, args=([listener],))
        thread.start()
        try:
            yield served
        finally:
            server.should_exit = True
            thread.join()
