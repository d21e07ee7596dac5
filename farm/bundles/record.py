"""The note that `farm build` leaves in a bundle, of what it was built from."""

import json
from contextlib import suppress

from farm.bundles.bundle import Bundle
from farm.core.errors import BundleFault

RECORD = "farm-build.json"
_SHOWN = ("source", "image", "command")


def build_record_of(bundle: Bundle) -> dict[str, str]:
    """Empty for a bundle that was made some other way."""
    with suppress(BundleFault, OSError, ValueError):
        record = json.loads(bundle.source_of(RECORD).read_bytes())
        if isinstance(record, dict):
            return {key: str(value) for key, value in record.items()}
    return {}


def provenance(bundle: Bundle) -> dict[str, str]:
    """The part of the record that reports show."""
    return {key: value for key, value in build_record_of(bundle).items() if key in _SHOWN}
