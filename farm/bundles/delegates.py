"""Which of a bundle's libraries are delegates, and what their files say of backends."""

import posixpath
import re

from farm.bundles.bundle import Bundle
from farm.bundles.elf import exports
from farm.bundles.linkage import loaded_by
from farm.bundles.marks import marks_in

PLUG_IN_OPTION = "dynamic-backends-path"

CLASSIC_ENTRY = "tflite_plugin_create_delegate"
OPAQUE_ENTRY = "TFL_TheStableDelegate"
_PLUG_IN = re.compile(r"[A-Za-z0-9]+_([A-Za-z0-9]+)_backend\.so(\.\d+)*")
"""The only names that Arm NN loads: a vendor, and then the backend."""

# Stripping a library keeps the names of its classes.
_CLASSES = {
    "CpuRef": b"N5armnn18RefWorkloadFactoryE",
    "CpuAcc": b"N5armnn19NeonWorkloadFactoryE",
    "GpuAcc": b"N5armnn17ClWorkloadFactoryE",
}


def delegates_in(bundle: Bundle) -> list[str]:
    """One path for each classic delegate, or where there is none for each opaque one."""
    return _exporting(bundle, CLASSIC_ENTRY) or _exporting(bundle, OPAQUE_ENTRY)


def takes_backends(bundle: Bundle, delegate: str) -> bool:
    """Whether it is Arm NN's, or one that names its backends as Arm NN does."""
    return any(
        marks_in(bundle.content_of(path), [b"CpuRef", b"CpuAcc", b"libarmnn.so"])
        for path in loaded_by(bundle, delegate)
    )


def backend_plug_ins(bundle: Bundle) -> dict[str, str]:
    """By backend, the folder that holds its plug-in."""
    return {
        found[1]: posixpath.dirname(path)
        for path in bundle.libraries
        if (found := _PLUG_IN.fullmatch(posixpath.basename(path)))
    }


def _exporting(bundle: Bundle, symbol: str) -> list[str]:
    """Of the names in a chain of links, only the shortest."""
    paths: dict[str, str] = {}
    for path in sorted(bundle.libraries, key=len):
        content = bundle.content_of(path)
        # Searching the bytes is far quicker than reading the symbols.
        mentions_it = content.digest not in paths and marks_in(content, [symbol.encode()])
        if mentions_it and exports(content.source, symbol):
            paths[content.digest] = path
    return sorted(paths.values())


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
