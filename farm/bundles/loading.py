"""The two ways to get a Bundle. Both are safe to call from several threads and processes."""

import stat
from collections.abc import Iterable, Mapping
from pathlib import Path

from farm.bundles.archives import unpack
from farm.bundles.bundle import Bundle
from farm.bundles.content import Signature, unreadable
from farm.bundles.entries import Entry
from farm.bundles.folders import scan
from farm.bundles.linkage import UNSEARCHABLE
from farm.bundles.rules import Layout, Rules


def load_bundle(path: Path) -> Bundle:
    """Read a folder or a tar archive. Raises BundleFault."""
    rules = Rules(path)
    try:
        status = path.stat()
    except OSError as error:
        raise unreadable(path, error) from error
    if stat.S_ISDIR(status.st_mode):
        return sound_bundle(scan({"": path}, rules), rules)
    if stat.S_ISREG(status.st_mode):
        return sound_bundle(unpack(path.absolute(), Signature.of(status), rules), rules)
    raise rules.special_file(path.name)


def sound_bundle(entries: Iterable[Entry], rules: Rules) -> Bundle:
    """Raises BundleFault if a device would not load the libraries that it holds."""
    bundle = _assemble(entries, rules)
    # Whatever a device has at such a path would be tested under this bundle's hash.
    for link in bundle.foreign_libraries:
        raise rules.refusal(
            link.path,
            f"links to {link.target!r}, outside the bundle. Put the library itself in its place.",
        )
    for folder in bundle.library_dirs:
        if found := UNSEARCHABLE.search(folder):
            raise rules.refusal(
                folder,
                f"holds libraries, and LD_LIBRARY_PATH cannot hold its {found[0]!r}. Rename it.",
            )
    return bundle


def bundle_of(files: Mapping[str, Path]) -> Bundle:
    """A bundle of loose host files or folders, each at the relative path that is its key."""
    rules = Rules("files to deploy")
    layout = Layout(rules)
    for entry in scan(files, rules):
        layout.add(entry)
    return _assemble(layout.entries.values(), rules)


def _assemble(entries: Iterable[Entry], rules: Rules) -> Bundle:
    return Bundle(tuple(sorted(entries, key=lambda entry: entry.path)), str(rules.origin))
