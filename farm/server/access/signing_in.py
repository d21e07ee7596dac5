"""A browser gives a token once, and gets a cookie that only reads.

The form stands in for the page that was asked for, and posts to that page's own address. So a
link keeps its query and its fragment through signing in.
"""

from urllib.parse import parse_qs, quote

from starlette.exceptions import HTTPException
from starlette.requests import HTTPConnection, Request
from starlette.responses import RedirectResponse, Response

from farm.lab.tokens import UNKNOWN_TOKEN, Tokens, cookie_for
from farm.server.access.messages import read_body
from farm.server.access.routes import READERS, caller_of
from farm.server.pages.layout import page

SIGN_OUT = "/sign-out"
_COOKIE_SECONDS = 30 * 86400
_MAX_FORM_BYTES = 4096


def form(complaint: str = "") -> Response:
    return page("sign_in.html", 401, title="Sign in", complaint=complaint)


def sign_out_page(request: Request) -> Response:
    return page("sign_out.html", title="Sign out", name=caller_of(request).name)


def is_form(connection: HTTPConnection) -> bool:
    scope = connection.scope
    return scope.get("method") == "POST" and not scope["path"].startswith("/api/")


async def answer_form(request: Request, tokens: Tokens) -> Response:
    if request.headers.get("sec-fetch-site", "same-origin") != "same-origin":
        raise HTTPException(403, "Sign in and out on this server's own pages.")
    fields = parse_qs((await read_body(request, _MAX_FORM_BYTES)).decode(errors="replace"))
    if "sign-out" in fields:
        response = RedirectResponse("/", 303)
        response.delete_cookie(_cookie_name(request))
        return response
    secret = fields.get("token", [""])[0].strip()
    if not (token := tokens.find(secret)):
        return form(UNKNOWN_TOKEN)
    if token.role not in READERS:
        return form("A worker's token cannot read runs. Use one with the role read or run.")
    response = RedirectResponse(_own_address(request), 303)
    response.set_cookie(
        _cookie_name(request),
        cookie_for(secret),
        max_age=_COOKIE_SECONDS,
        secure=request.scope["scheme"] == "https",
        httponly=True,
        samesite="lax",
    )
    return response


def cookie_in(connection: HTTPConnection) -> str:
    return connection.cookies.get(_cookie_name(connection), "")


def _cookie_name(connection: HTTPConnection) -> str:
    """A browser shares cookies between the ports of a host, which may have several servers."""
    _, port = connection.scope["server"]
    return f"farm-{port}"


def _own_address(request: Request) -> str:
    path = quote(request.scope["path"].lstrip("/"))  # Two slashes would name another host.
    query = request.scope["query_string"].decode(errors="replace")
    return f"/{path}?{query}" if query else f"/{path}"
