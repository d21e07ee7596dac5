"""Small notes in the user's cache. They only save time, so damaged ones count as none."""

import json
import tempfile
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path

from farm.bundles.cache import user_cache


def read_notes(key: str) -> dict[str, object]:
    try:
        notes = json.loads((user_cache() / f"{key}.json").read_bytes())
    except (OSError, ValueError):
        return {}
    return notes if isinstance(notes, dict) else {}


def write_notes(key: str, notes: Mapping[str, object]) -> None:
    with suppress(OSError):
        file = user_cache() / f"{key}.json"
        file.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.NamedTemporaryFile("w", dir=file.parent, delete=False) as draft:
            draft.write(json.dumps(notes))
        Path(draft.name).replace(file)
