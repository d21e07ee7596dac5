"""The server's use of Temporal, which queues, watches, retries and cancels the shares of runs."""

from farm.server.temporal.choosing import Temporal, open_temporal, temporal_routes
from farm.server.temporal.workflows import Runs, Workflows

__all__ = ["Runs", "Temporal", "Workflows", "open_temporal", "temporal_routes"]
