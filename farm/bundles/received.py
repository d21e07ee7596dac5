"""Bundles that come from another host: their listings, and their copies in the user's cache.

As with an archive, contents are stored under their digests with an index beside them. No name in a
listing ever becomes a path on this host, and no link in it is ever made here.
"""

import re
import shutil
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path

from msgspec import Struct
from msgspec.structs import replace

from farm.bundles.bundle import Bundle
from farm.bundles.cache import cached_folder, user_cache
from farm.bundles.content import Content, Signature
from farm.bundles.entries import Entry, File, Folder, Symlink, file_mode, folder_mode
from farm.bundles.index import read_index, write_index
from farm.bundles.loading import sound_bundle
from farm.bundles.rules import Layout, Rules
from farm.core.builds import BUNDLE_HASH
from farm.core.errors import BundleFault

KEPT_BUNDLES = "received/bundles"
DIGEST = re.compile(r"[0-9a-f]{64}")


class _Listed(Struct, frozen=True, array_like=True, forbid_unknown_fields=True):
    path: str


class ListedFile(_Listed, frozen=True, tag="file"):
    mode: int
    digest: str
    size: int


class ListedFolder(_Listed, frozen=True, tag="folder"):
    mode: int


class ListedLink(_Listed, frozen=True, tag="link"):
    target: str


Listed = ListedFile | ListedFolder | ListedLink


def listing_of(bundle: Bundle) -> tuple[Listed, ...]:
    def listed(entry: Entry) -> Listed:
        match entry:
            case File(path, mode, content):
                return ListedFile(path, mode, content.digest, content.size)
            case Folder(path, mode):
                return ListedFolder(path, mode)
            case Symlink(path, target):
                return ListedLink(path, target)

    return tuple(map(listed, bundle.entries))


def described_bundle(listing: Iterable[Listed], origin: str) -> Bundle:
    """It has a hash, but no files to read. Raises BundleFault for what no bundle may hold."""
    rules = Rules(origin)
    layout = Layout(rules)
    for listed in listing:
        if not (path := rules.path_of(listed.path)):
            raise rules.nameless(listed.path)
        rules.count(path)
        match listed:
            case ListedFile(_, mode, digest, size):
                if size < 0 or not DIGEST.fullmatch(digest):
                    raise rules.refusal(path, "has no proper SHA-256 and size.")
                rules.count_bytes(path, size)
                content = Content(Path(digest), digest, Signature(size, 0, 0, 0))
                layout.add(File(path, file_mode(mode), content))
            case ListedFolder(_, mode):
                layout.add(Folder(path, folder_mode(mode)))
            case ListedLink(_, target):
                rules.check_link(path, target)
                layout.add(Symlink(path, target))
    return sound_bundle(layout.entries.values(), rules)


def keep_bundle(listing: Sequence[Listed], origin: str, path_of: Callable[[str], Path]) -> str:
    """Gives its hash. `path_of` finds a file by its digest, and is not asked for a kept bundle."""
    described = described_bundle(listing, origin)

    def fill(folder: Path) -> None:
        def copied(file: File) -> File:
            digest = file.content.digest
            if not (copy := folder / digest).exists():
                # Each new hard link would alter its signature, under a run that is reading it.
                shutil.copyfile(path_of(digest), copy)
            content = Content(copy, digest, Signature.of(copy.stat()))
            if content.size != file.content.size:
                raise Rules(origin).refusal(file.path, "has not the size that is listed for it.")
            return replace(file, content=content)

        write_index(folder, [copied(e) if isinstance(e, File) else e for e in described.entries])

    cached_folder(f"{KEPT_BUNDLES}/{described.hash}", fill).touch()  # Its time is its last use.
    return described.hash


def load_kept(bundle_hash: str, origin: str) -> Bundle:
    """Raises BundleFault."""
    folder = user_cache() / KEPT_BUNDLES / bundle_hash
    if not (BUNDLE_HASH.fullmatch(bundle_hash) and folder.is_dir()):
        raise BundleFault("bundle-missing", f"This host has no copy of {origin}. Run it again.")
    try:
        return Bundle(tuple(read_index(folder)), origin)
    except (OSError, ValueError) as error:
        raise BundleFault(
            "bundle-invalid", f"The worker's copy of {origin} is damaged. Delete {folder} there."
        ) from error
