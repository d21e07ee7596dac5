"""The tokens that a server accepts: a file of hashes for each, in its state folder."""

import hashlib
import hmac
import re
import secrets
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import UTC, datetime
from enum import StrEnum
from pathlib import Path

import msgspec
from msgspec import Struct

from farm.core.errors import FarmError, UsageError

UNKNOWN_TOKEN = "The server does not know this token. It is mistyped, or was revoked."

_NAME = re.compile(r"\w[\w.+-]{0,99}")
_SECRET = re.compile(r"farm_([0-9a-f]{16})_[0-9a-f]{64}")


class TokensUnusable(FarmError):
    """Their folder cannot be read or written."""


class Role(StrEnum):
    READ = "read"
    RUN = "run"
    WORKER = "worker"


class Token(Struct, frozen=True):
    """What is stored of one. It is not enough to make the token or its cookie."""

    name: str
    role: Role
    created: datetime
    token_hash: str
    cookie_hash: str


class Tokens:
    """Nothing is remembered between calls, so a server sees at once what another process did.

    A token holds the name of its file. To check one is to read one file, and to revoke one is to
    remove it, which works on a full disk too.
    """

    def __init__(self, state_dir: Path) -> None:
        self._folder = state_dir / "tokens"

    def create(self, name: str, role: Role) -> str:
        if not _NAME.fullmatch(name):
            raise UsageError(
                f"{name[:120]!r} cannot name a token. "
                "Use one word of at most 100 letters, digits and `._+-`."
            )
        secret = f"farm_{_key_of(name)}_{secrets.token_hex(32)}"
        now = datetime.now(UTC).replace(microsecond=0)
        token = Token(name, role, now, _hash(secret), _hash(cookie_for(secret)))
        file = self._file(_key_of(name))
        draft = file.with_suffix(f".{secrets.token_hex(6)}.draft")
        with self._using_folder():
            self._folder.mkdir(parents=True, exist_ok=True)
            try:
                draft.write_bytes(msgspec.json.encode(token))
                file.hardlink_to(draft)  # Unlike a rename, it replaces nothing.
            except FileExistsError:
                raise UsageError(
                    f"There is a token named {name} already. Choose another name, or end that "
                    f"one with `farm token revoke {name}`."
                ) from None
            finally:
                draft.unlink(missing_ok=True)
        return secret

    def revoke(self, name: str) -> None:
        with self._using_folder():
            try:
                self._file(_key_of(name)).unlink()
            except FileNotFoundError:
                raise UsageError("No token has that name. `farm token list` shows them.") from None

    def all(self) -> list[Token]:
        with self._using_folder():
            files = list(self._folder.iterdir()) if self._folder.exists() else []
        found = (self._read(file.stem) for file in files if file.suffix == ".json")
        return sorted(filter(None, found), key=lambda token: token.name)

    def find(self, secret: str) -> Token | None:
        token = self._claimed_by(secret)
        return token if token and hmac.compare_digest(token.token_hash, _hash(secret)) else None

    def find_by_cookie(self, cookie: str) -> Token | None:
        token = self._claimed_by(cookie)
        return token if token and hmac.compare_digest(token.cookie_hash, _hash(cookie)) else None

    def is_live(self, token: Token) -> bool:
        """A new token of the same name does not bring a revoked one back."""
        return self._read(_key_of(token.name)) == token

    def _claimed_by(self, secret: str) -> Token | None:
        found = _SECRET.fullmatch(secret)
        return self._read(found[1]) if found else None

    def _read(self, key: str) -> Token | None:
        with self._using_folder():
            try:
                return msgspec.json.decode(self._file(key).read_bytes(), type=Token)
            except FileNotFoundError:
                return None
            except (msgspec.DecodeError, UnicodeError) as error:
                raise TokensUnusable(
                    f"{self._file(key)} is damaged. Remove it, and create that token again."
                ) from error

    def _file(self, key: str) -> Path:
        return self._folder / f"{key}.json"

    @contextmanager
    def _using_folder(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            raise TokensUnusable(
                f"Cannot use the tokens in {self._folder}: {error.strerror}."
            ) from error


def cookie_for(secret: str) -> str:
    """What a browser keeps in place of a token, which cannot be worked out from it."""
    return f"{secret.rpartition('_')[0]}_{_hash(f'cookie {secret}')}"


def _key_of(name: str) -> str:
    return _hash(name)[:16]


def _hash(text: str) -> str:
    """A secret has 256 random bits, so neither a salt nor a slow hash would add anything."""
    return hashlib.sha256(text.encode(errors="backslashreplace")).hexdigest()
