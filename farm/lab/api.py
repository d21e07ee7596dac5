"""Calling a server, for clients and workers alike."""

import os
import re
import ssl
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, Self, overload

import httpx

from farm.core.errors import UsageError
from farm.lab import protocol
from farm.lab.errors import BadMessage, Refused, ServerAway, WrongContent
from farm.lab.files import FileCache
from farm.lab.protocol import Digests, Identity, Message, decode, encode, path_to

_SECONDS_TO_CONNECT = 10.0
_SECONDS_OF_SILENCE = protocol.LONG_POLL_SECONDS + 40
_AWAY = (408, 429, 502, 503, 504)
"""For a request that a parted network held up, and from a proxy that is busy or has no server."""
_CHUNK_BYTES = 1 << 20


class ServerApi:
    """Its calls block, have deadlines, and are made once. Threads may share it.

    They raise `ServerAway`, which is worth another try, or `Refused`. `url`, `headers` and `tls`
    are there for a connection that is made by other means.
    """

    def __init__(self, url: str, token: str, ca_file: Path | None = None) -> None:
        self.url = checked_url(url)
        if not re.fullmatch(r"[!-~]+", token):
            raise UsageError("FARM_TOKEN is not a token: it has spaces or unusual characters.")
        self.headers = {
            "Authorization": f"Bearer {token}",
            protocol.VERSION_HEADER: str(protocol.VERSION),
        }
        self.tls = _trusting(ca_file) if self.url.startswith("https:") else None
        self._http = httpx.Client(
            base_url=self.url,
            headers=self.headers,
            verify=self.tls or True,
            timeout=httpx.Timeout(_SECONDS_OF_SILENCE, connect=_SECONDS_TO_CONNECT),
            trust_env=False,  # A proxy that is meant for the internet must not get the token.
        )

    @classmethod
    def from_environment(cls, url: str, variables: Mapping[str, str] = os.environ) -> Self:
        """With FARM_TOKEN, and with FARM_CA_FILE where the lab signs its own certificates."""
        if not (token := variables.get("FARM_TOKEN", "").strip()):
            raise UsageError(
                "The server needs a token. Set FARM_TOKEN to one that was made on the server."
            )
        ca_file = variables.get("FARM_CA_FILE")
        return cls(url, token, Path(ca_file).expanduser() if ca_file else None)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self._http.close()

    def get(self, path: str, answer: type[Message], **query: str) -> Message:
        return self._decoded(self.get_bytes(path, **query), answer)

    def get_bytes(self, path: str, **query: str) -> bytes:
        with self._calling("GET", path, params=query) as response:
            return response.read()

    @overload
    def post(self, path: str, message: object = None) -> None: ...
    @overload
    def post(self, path: str, message: object, answer: type[Message]) -> Message: ...
    def post(
        self, path: str, message: object = None, answer: type[Message] | None = None
    ) -> Message | None:
        headers = {"Content-Type": "application/json"}
        with self._calling("POST", path, content=encode(message), headers=headers) as response:
            data = response.read()
        return self._decoded(data, answer) if answer else None

    def whoami(self) -> Identity:
        return self.get(protocol.WHOAMI, Identity)

    def missing(self, files: Mapping[str, Path]) -> dict[str, Path]:
        """Of these files by digest, those that the server lacks."""
        lacking = set(self.post(protocol.MISSING_FILES, Digests(tuple(files)), Digests).digests)
        return {digest: file for digest, file in files.items() if digest in lacking}

    def upload(self, digest: str, file: Path) -> None:
        path = path_to(protocol.FILE, digest=digest)
        try:
            with file.open("rb") as stream:
                if os.fstat(stream.fileno()).st_size > protocol.MAX_FILE_BYTES:
                    raise Refused(
                        f"A file may have at most {protocol.MAX_FILE_BYTES:,} bytes.", 413
                    )
                chunks = iter(lambda: stream.read(_CHUNK_BYTES), b"")
                with self._calling("PUT", path, content=chunks) as response:
                    response.read()
        except OSError as error:
            raise UsageError(f"Cannot read {file}: {error.strerror}.") from error
        except Refused as error:
            raise Refused(f"The server did not take {file}. {error}", error.status) from error

    def download(self, digests: Iterable[str], cache: FileCache) -> None:
        """Fetch those that the cache lacks. Each is checked against its hash."""
        for digest in cache.missing(digests):
            with self._calling("GET", path_to(protocol.FILE, digest=digest)) as response:
                try:
                    cache.add(digest, response.iter_bytes(_CHUNK_BYTES))
                except WrongContent as error:
                    raise WrongContent(
                        f"{error} If that recurs, remove files/{digest} from the server's state "
                        "folder, so that it is uploaded again."
                    ) from error

    @contextmanager
    def _calling(self, method: str, path: str, **request: Any) -> Iterator[httpx.Response]:
        try:
            with self._http.stream(method, path, **request) as response:
                if not response.is_success:
                    raise self._error_in(response)
                yield response
        except httpx.RequestError as error:
            if "CERTIFICATE_VERIFY_FAILED" in str(error):
                raise UsageError(
                    f"The certificate of {self.url} is not trusted: {error}. If the lab signs its "
                    "own, set FARM_CA_FILE to the certificate of its authority."
                ) from error
            raise ServerAway(
                f"No answer from {self.url}: {str(error).rstrip('.') or 'the connection closed'}. "
                "Check that the server runs, and whether its address has http or https."
            ) from error

    def _error_in(self, response: httpx.Response) -> Refused | ServerAway:
        status = response.status_code
        why = f"{self.url} answered {status} {response.reason_phrase}."
        if response.is_redirect:
            why += f" It points to {response.headers.get('location')}, where no token is sent."
        elif response.headers.get("content-type", "").startswith("text/plain"):
            why += f" {response.read()[:300].decode(errors='replace').strip()}"
        why = protocol.error_in(response.read()) or why
        if status == 404 and protocol.VERSION_HEADER not in response.headers:
            why += " Check the address, and that the server was started with --workers."
        return ServerAway(why) if status in _AWAY else Refused(why, status)

    def _decoded(self, data: bytes, kind: type[Message]) -> Message:
        try:
            return decode(data, kind)
        except BadMessage as error:
            raise BadMessage(f"{self.url} did not answer as a farm server does. {error}") from error


def checked_url(text: str) -> str:
    """An error does not repeat it, since it may hold a secret."""
    with suppress(httpx.InvalidURL, UnicodeError):
        url = httpx.URL(text.strip())
        if url.userinfo or url.query:
            raise UsageError("A server's address takes no login or query. Use FARM_TOKEN.")
        if url.scheme in ("http", "https") and url.host and 0 < (url.port or 80) < 65536:
            url.raw_host.decode().encode("idna")  # As the resolver will.
            return str(url.copy_with(fragment=None)).rstrip("/")
    raise UsageError("A server's address looks like https://HOST:PORT or http://HOST:PORT.")


def _trusting(ca_file: Path | None) -> ssl.SSLContext:
    try:
        return ssl.create_default_context(cafile=ca_file)
    except OSError as error:
        why = "it has no PEM certificate" if isinstance(error, ssl.SSLError) else error.strerror
        raise UsageError(f"Cannot use FARM_CA_FILE, {ca_file}: {why}.") from error
