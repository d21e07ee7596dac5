"""Unpacking an archive, once, into the user's cache.

Contents are stored under their digests, with an index beside them. No name from an archive ever
becomes a path on the host, and no link in it is ever made there.
"""

import hashlib
import tarfile
from collections.abc import Iterable
from pathlib import Path

from msgspec.structs import replace

from farm.bundles.cache import cached_folder
from farm.bundles.content import PIECE, Content, Signature, changed
from farm.bundles.entries import Entry, File, Folder, Symlink, file_mode, folder_mode
from farm.bundles.hashing import hash_files
from farm.bundles.index import read_index, write_index
from farm.bundles.rules import Layout, Rules
from farm.bundles.tar_reader import open_tar
from farm.core.errors import BundleFault


def unpack(archive: Path, signature: Signature, rules: Rules) -> list[Entry]:
    digest = hash_files({archive: signature})[archive].digest

    def fill(store: Path) -> None:
        entries = _store_members(archive, store, rules)
        if Signature.of(archive.stat()) != signature:
            raise changed(archive)
        write_index(store, entries)

    try:
        store = cached_folder(f"archives/{digest[:32]}", fill)
    except OSError as error:
        raise BundleFault(
            "bundle-invalid",
            f"{archive} cannot be unpacked into farm's cache: {error}. Make room there.",
        ) from error
    try:
        return read_index(store)
    except (OSError, ValueError) as error:
        raise BundleFault(
            "bundle-invalid", f"The unpacked copy of {archive} is damaged. Delete {store}."
        ) from error


def _store_members(path: Path, store: Path, rules: Rules) -> Iterable[Entry]:
    layout = Layout(rules)
    with open_tar(path) as archive:
        for member in archive:
            name = rules.path_of(member.name)
            rules.count(name, max(member.size, 0))
            if not name:
                if not member.isdir():
                    raise rules.nameless(member.name)
            elif member.isdir():
                layout.add(Folder(name, folder_mode(member.mode)))
            elif member.issym():
                rules.check_link(name, member.linkname)
                layout.add(Symlink(name, member.linkname))
            elif member.islnk():
                layout.add(_hard_link(name, member.linkname, layout, rules))
            elif member.isreg():
                layout.add(File(name, file_mode(member.mode), _store(archive, member, store)))
            else:
                raise rules.special_file(name)
    return layout.entries.values()


def _hard_link(name: str, target: str, layout: Layout, rules: Rules) -> Entry:
    original = layout.entries.get(Path(target).as_posix())
    if not isinstance(original, File | Symlink):
        raise rules.refusal(
            name,
            f"is a hard link to {target!r}, which is no earlier file of the archive."
            " Pack it again with `tar --hard-dereference`.",
        )
    if isinstance(original, File):
        # It becomes a copy on the device.
        rules.count_bytes(name, original.content.size)
    return replace(original, path=name)


def _store(archive: tarfile.TarFile, member: tarfile.TarInfo, store: Path) -> Content:
    stream = archive.extractfile(member)
    assert stream is not None
    digest = hashlib.sha256()
    draft = store / "draft"
    with stream, draft.open("wb") as copy:
        while piece := stream.read(PIECE):
            digest.update(piece)
            copy.write(piece)
    blob = store / digest.hexdigest()
    if blob.exists():
        draft.unlink()
    else:
        draft.rename(blob)
    return Content(blob, blob.name, Signature.of(blob.stat()))
