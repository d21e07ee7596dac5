"""Runs, kept in SQLite as their events arrive."""

from farm.store.arrivals import Effect
from farm.store.errors import StoreError
from farm.store.reading import StoredRuns
from farm.store.recorder import Recorder
from farm.store.store import Store

__all__ = ["Effect", "Recorder", "Store", "StoreError", "StoredRuns"]
