"""Runs, kept in SQLite as their events arrive."""

from farm.store.errors import StoreError
from farm.store.recorder import Recorder
from farm.store.report_import import ImportEffect
from farm.store.store import Store
from farm.store.stored_runs import StoredRuns

__all__ = ["ImportEffect", "Recorder", "Store", "StoreError", "StoredRuns"]
