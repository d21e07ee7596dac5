"""What the server and the workers agree on in Temporal, and how both connect to it."""

import asyncio
import logging
import re
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager
from functools import cache

from temporalio.api.workflowservice.v1 import DescribeNamespaceRequest
from temporalio.client import Client
from temporalio.envconfig import ClientConfig
from temporalio.runtime import LoggingConfig, Runtime, TelemetryConfig
from temporalio.service import RPCError
from temporalio.worker import Worker

from farm.core.errors import UsageError

SHARE_ACTIVITY = "farm-share"
"""It takes a run's id, and returns nothing."""

SERVER_QUEUE = "farm-server"

_SECONDS_TO_CONNECT = 30.0
_SECONDS_BETWEEN_TRIES = 1.0
_SECONDS_TO_SHUT_DOWN = 2.0

_log = logging.getLogger(__name__)


def queue_of(worker: str) -> str:
    return f"farm-worker-{worker}"


@cache
def _runtime() -> Runtime:
    """Its warnings are of each retry and each cancel, and would bury farm's own."""
    shown = "error,temporalio_client::retry=off"  # A long outage makes errors of the retries.
    return Runtime(telemetry=TelemetryConfig(logging=LoggingConfig(filter=shown)))


async def connect_to_embedded(port: int) -> Client:
    """By a loopback port, its own or a tunnel's. The environment has no say in it."""
    return await Client.connect(f"127.0.0.1:{port}", runtime=_runtime())


async def connect_to_own(address: str) -> Client:
    """To the lab's own, with the namespace, TLS and API key of Temporal's usual variables."""
    found = re.fullmatch(r"(?:[\w.-]+|\[[0-9a-fA-F:]+\]):(\d{1,5})", address, re.ASCII)
    if not found or not 0 < int(found[1]) < 65536:
        # It is not repeated, since it may hold a secret.
        raise UsageError("--temporal takes HOST:PORT, such as temporal.example.com:7233.")
    try:
        settings = ClientConfig.load_client_connect_config(disable_file=True)
        settings["target_host"] = address
        async with asyncio.timeout(_SECONDS_TO_CONNECT):
            client = await Client.connect(**settings, runtime=_runtime())
            request = DescribeNamespaceRequest(namespace=client.namespace)
            await client.workflow_service.describe_namespace(request)
    except (OSError, RPCError, RuntimeError, ValueError) as error:
        raise UsageError(
            f"Cannot use the Temporal at {address}. Check the address, TEMPORAL_NAMESPACE, "
            "TEMPORAL_API_KEY, TEMPORAL_TLS and TEMPORAL_TLS_SERVER_CA_CERT_PATH.\n"
            f"{str(error) or 'It did not answer.'}"
        ) from error
    return client


@asynccontextmanager
async def polling(new_worker: Callable[[], Worker]) -> AsyncIterator[None]:
    """Temporal's worker gives up at some errors, such as a lost namespace. It is then replaced."""
    closing = asyncio.Event()
    worker = new_worker()

    async def poll() -> None:
        nonlocal worker
        while True:
            try:
                await worker.run()
            except Exception as error:
                _log.warning("Polling Temporal failed, and begins again: %s", error)
                await asyncio.sleep(_SECONDS_BETWEEN_TRIES)
            if closing.is_set():
                return
            worker = new_worker()

    task = asyncio.create_task(poll())
    try:
        yield
    finally:
        closing.set()
        # While Temporal is away, a shutdown waits for it to come back.
        shutdown = asyncio.create_task(worker.shutdown())
        await asyncio.wait([task], timeout=_SECONDS_TO_SHUT_DOWN)
        shutdown.cancel()
        task.cancel()
