"""The name that tells a config's runs from those of another in the same state folder."""

import os
from pathlib import Path

from farm.config.document import open_document
from farm.config.nodes import Node
from farm.config.paths import absolute


def default_name(config_path: Path, state_dir: Path) -> str:
    """Its path from the state folder, which stays the same when the two move together."""
    file = absolute(config_path)
    target = Path(os.path.realpath(file))
    # A link from another folder is a lab of its own, since its relative paths lead elsewhere.
    if target.parent == file.parent:
        file = target
    return os.path.relpath(file, os.path.realpath(state_dir))


def written_name(config_path: Path) -> str | None:
    """Its `name`. Nothing else is checked, so runs can be read while a config is being mended."""
    match open_document(config_path).node.value:
        case {"name": Node(value=str(name))} if name.strip():
            return name
    return None
