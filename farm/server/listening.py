"""Opening the port, and answering on it."""

import socket
import ssl
from pathlib import Path

import uvicorn
from msgspec import Struct
from starlette.applications import Starlette

from farm.core.errors import UsageError
from farm.server.guards import is_loopback

_SECONDS_TO_FINISH = 3


class Certificate(Struct, frozen=True):
    """PEM files. With no `key`, it is in the same file."""

    chain: Path
    key: Path | None = None


def checked_certificate(chain: Path | None, key: Path | None) -> Certificate | None:
    if chain is None:
        if key:
            raise UsageError("--tls-key needs --tls-cert.")
        return None

    def refuse_passphrase() -> str:
        raise UsageError(f"The key in {key or chain} has a passphrase. Give one that has none.")

    try:
        ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER).load_cert_chain(chain, key, refuse_passphrase)
    except OSError as error:
        is_unsound = isinstance(error, ssl.SSLError)
        why = "that is not a PEM certificate with its own key" if is_unsound else error.strerror
        files = f"{chain} and {key}" if key else f"{chain} and no --tls-key"
        raise UsageError(f"Cannot serve TLS with {files}: {why}.") from error
    return Certificate(chain, key)


def listen(host: str, port: int) -> socket.socket:
    """Port 0 takes a free one."""
    try:
        family, *_, address = socket.getaddrinfo(host, port, type=socket.SOCK_STREAM)[0]
        listener = socket.create_server(address, family=family)
    except (OSError, UnicodeError) as error:
        why = str(getattr(error, "strerror", error)).partition(" (while")[0]
        raise UsageError(
            f"Cannot listen on {host}, port {port}: {why}. Choose another --host or --port."
        ) from error
    # Connections inherit it. Without it, each body waits 40 ms for its headers to be acknowledged.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener


def is_local(listener: socket.socket) -> bool:
    return is_loopback(listener.getsockname()[0])


def url_of(listener: socket.socket, certificate: Certificate | None = None) -> str:
    host, port, *_ = listener.getsockname()
    if host in ("0.0.0.0", "::"):
        host = socket.gethostname()
    scheme = "https" if certificate else "http"
    return f"{scheme}://[{host}]:{port}" if ":" in host else f"{scheme}://{host}:{port}"


class _Server(uvicorn.Server):
    async def shutdown(self, sockets: list[socket.socket] | None = None) -> None:
        # An app's lifespan ends only after its requests, which is too late to end a long poll.
        app = self.config.app
        assert isinstance(app, Starlette)
        app.state.release_requests()
        await super().shutdown(sockets)


def server_of(app: Starlette, certificate: Certificate | None = None) -> uvicorn.Server:
    """Its `run([listener])` answers until a signal comes, or `should_exit` is set."""
    return _Server(
        uvicorn.Config(
            app,
            log_config=None,
            access_log=False,
            server_header=False,
            timeout_graceful_shutdown=_SECONDS_TO_FINISH,
            ssl_certfile=certificate.chain if certificate else None,
            ssl_keyfile=certificate.key if certificate else None,
        )
    )
