"""Which backends an Arm NN build has, by the names of their classes, which stripping keeps."""

import posixpath

from farm.bundles.bundle import Bundle
from farm.bundles.marks import marks_in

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
            marks = marks_in(file.content, list(_CLASSES.values()))
            found[name] = [backend for backend, mark in _CLASSES.items() if mark in marks]
    built_in = any(backends for name, backends in found.items() if name.startswith("libarmnn"))
    return frozenset().union(*found.values()) if built_in else None
