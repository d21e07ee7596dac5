"""Which backends an Arm NN build has, by the names of their classes, which stripping keeps."""

import mmap
import posixpath

from farm.bundles.bundle import Bundle
from farm.bundles.content import Content, unreadable
from farm.bundles.notes import read_notes, write_notes

_CLASSES = {
    "CpuRef": b"N5armnn18RefWorkloadFactoryE",
    "CpuAcc": b"N5armnn19NeonWorkloadFactoryE",
    "GpuAcc": b"N5armnn17ClWorkloadFactoryE",
}


def armnn_backends(bundle: Bundle) -> frozenset[str] | None:
    """None where that cannot be told: it is not Arm NN, or loads its backends from the device."""
    found: dict[str, list[str]] = {}
    for path, file in bundle.libraries.items():
        name = posixpath.basename(path)
        if name.startswith("libarmnn.so") or "_backend.so" in name:
            found[name] = _backends_in(file.content)
    built_in = any(backends for name, backends in found.items() if name.startswith("libarmnn"))
    return frozenset().union(*found.values()) if built_in else None


def _backends_in(content: Content) -> list[str]:
    key = f"backends/{content.digest}"
    match read_notes(key):
        case {"found": list(found)}:
            return found
    if not content.size:
        return []
    try:
        with (
            content.source.open("rb") as stream,
            mmap.mmap(stream.fileno(), 0, access=mmap.ACCESS_READ) as data,
        ):
            found = [backend for backend, name in _CLASSES.items() if data.find(name) >= 0]
    except OSError as error:
        raise unreadable(content.source, error) from error
    write_notes(key, {"found": found})
    return found
