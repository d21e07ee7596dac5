"""The workflow of a run. It carries ids only, and the server has the last word on each share."""

import asyncio
from dataclasses import dataclass
from datetime import timedelta

from temporalio import workflow
from temporalio.common import RetryPolicy
from temporalio.exceptions import ActivityError, CancelledError

from farm.lab.temporal import SHARE_ACTIVITY, queue_of

REVIEW_ACTIVITY = "farm-review"
"""The server's. It takes a run's id and a worker's name, and says whether that share is open."""

_LONGEST_SHARE = timedelta(days=365)  # Temporal wants one. A run has its own deadline.
_RETRIES = RetryPolicy(maximum_attempts=3)
_SECONDS_BETWEEN_ROUNDS = 1


@dataclass(frozen=True)
class Shares:
    run: str
    workers: list[str]
    wait: float
    """Seconds for which a share may lie in its worker's queue."""
    heartbeat_timeout: float


@workflow.defn(name="farm-run")
class RunWorkflow:
    @workflow.run
    async def run(self, shares: Shares) -> None:
        await asyncio.gather(*(self._offer(shares, worker) for worker in shares.workers))

    async def _offer(self, shares: Shares, worker: str) -> None:
        """Anyone can complete or fail an activity, so each ending only makes the server look."""
        while True:
            try:
                await workflow.execute_activity(
                    SHARE_ACTIVITY,
                    shares.run,
                    activity_id=worker,
                    task_queue=queue_of(worker),
                    schedule_to_start_timeout=timedelta(seconds=shares.wait),
                    start_to_close_timeout=_LONGEST_SHARE,
                    heartbeat_timeout=timedelta(seconds=shares.heartbeat_timeout),
                    retry_policy=_RETRIES,
                )
            except ActivityError as error:
                if isinstance(error.cause, CancelledError):
                    raise
            if not await _is_open(shares.run, worker):
                return
            await workflow.sleep(_SECONDS_BETWEEN_ROUNDS)


async def _is_open(run: str, worker: str) -> bool:
    is_open: bool = await workflow.execute_local_activity(
        REVIEW_ACTIVITY,
        args=[run, worker],
        start_to_close_timeout=timedelta(minutes=1),
        retry_policy=RetryPolicy(maximum_interval=timedelta(seconds=10)),
    )
    return is_open
