"""Opening the port, and answering on it."""

import socket

import uvicorn
from starlette.types import ASGIApp

from farm.core.errors import UsageError
from farm.server.guards import is_loopback

_SECONDS_TO_FINISH = 3


def listen(host: str, port: int) -> socket.socket:
    """Port 0 takes a free one."""
    try:
        family, *_, address = socket.getaddrinfo(host, port, type=socket.SOCK_STREAM)[0]
        return socket.create_server(address, family=family)
    except (OSError, UnicodeError) as error:
        why = str(getattr(error, "strerror", error)).partition(" (while")[0]
        raise UsageError(
            f"Cannot listen on {host}, port {port}: {why}. Choose another --host or --port."
        ) from error


def is_local(listener: socket.socket) -> bool:
    return is_loopback(listener.getsockname()[0])


def url_of(listener: socket.socket) -> str:
    host, port, *_ = listener.getsockname()
    if host in ("0.0.0.0", "::"):
        host = socket.gethostname()
    return f"http://[{host}]:{port}" if ":" in host else f"http://{host}:{port}"


def server_of(app: ASGIApp) -> uvicorn.Server:
    """Its `run([listener])` answers until a signal comes, or `should_exit` is set."""
    return uvicorn.Server(
        uvicorn.Config(
            app,
            log_config=None,
            access_log=False,
            server_header=False,
            timeout_graceful_shutdown=_SECONDS_TO_FINISH,
        )
    )
