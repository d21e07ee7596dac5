"""Which of a bundle's libraries are delegates, and what their files say of backends."""

import posixpath
import re

from farm.bundles.bundle import Bundle
from farm.bundles.elf import exports
from farm.bundles.linkage import loaded_by
from farm.bundles.marks import marks_in

PLUG_IN_OPTION = "dynamic-backends-path"

_CLASSIC_ENTRY = "tflite_plugin_create_delegate"
_OPAQUE_ENTRY = "TFL_TheStableDelegate"
_PLUG_IN = re.compile(r"[A-Za-z0-9]+_([A-Za-z0-9]+)_backend\.so(\.\d+)*")
"""The only names that Arm NN loads: a vendor, and then the backend."""


def delegates_in(bundle: Bundle) -> list[str]:
    """One path for each classic delegate, or where there is none for each opaque one."""
    return _exporting(bundle, _CLASSIC_ENTRY) or _exporting(bundle, _OPAQUE_ENTRY)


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
