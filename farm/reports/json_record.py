"""The parts of the JSON report that are there for `farm import`: `record` and `checksum`."""

import hashlib
import json
from collections.abc import Mapping
from pathlib import PurePath
from typing import Any

from msgspec import to_builtins
from msgspec.structs import replace

from farm.core.runs import Run


def record_json(run: Run) -> dict[str, Any]:
    """What the store knows of a run, and the other keys do not say."""
    path = run.criteria.config_file
    # A path from one state folder means nothing in another, as a file or as the config's name.
    criteria = to_builtins(replace(run.criteria, config_file=path and PurePath(path).name))
    if baseline := criteria["baseline"]:
        for cases in ("flaky", "unlucky"):
            baseline[cases] = sorted(baseline[cases], key=json.dumps)
    return {
        "started": run.started.isoformat(),
        "finished": run.finished.isoformat() if run.finished else None,
        "stopped_with": run.stopped_with,
        "config": None if run.config == path else run.config,
        "models": run.models,
        "criteria": criteria,
        "gate": to_builtins(run.gate),
        "cells": [
            {
                "listed": each.listed,
                "loose_output": each.loose_output,
                "unseen_exits": to_builtins(each.unseen_exits),
            }
            for each in run.cells
        ],
    }


def checksum_of(document: Mapping[str, Any]) -> str:
    """Of its values, whatever their layout: jq may reorder keys, and write 2.0 as 2."""
    values = {key: value for key, value in document.items() if key != "checksum"}
    plain = json.loads(json.dumps(values), parse_int=float)
    return hashlib.sha256(json.dumps(plain, sort_keys=True).encode()).hexdigest()
