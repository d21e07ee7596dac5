"""Reaching the Docker engine, and putting its failures in words."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache

import docker
from docker.errors import APIError, DockerException, ImageNotFound

from farm.core.errors import DeviceFault
from farm.targets.background import in_background

ERRORS = (DockerException, OSError)
"""The errors of the HTTP library below the package are OSErrors."""

_PATIENCE = 30
_PULL_LIMIT = 1800


class NoEngine(DeviceFault):
    def __init__(self, reason: str) -> None:
        super().__init__("no-engine", f"No Docker engine can be used: {reason}.")


def engine() -> docker.APIClient:
    """Only this machine's, since builds mount its folders."""
    address = os.environ.get("DOCKER_HOST") or "unix:///var/run/docker.sock"
    if not address.startswith("unix://"):
        raise NoEngine("DOCKER_HOST must name a unix:// socket on this machine")
    try:
        return _client(address)
    except ERRORS as error:
        denied = "Permission denied" in str(error)
        why = "this user may not open" if denied else "nothing answers at"
        raise NoEngine(f"{why} {address}") from error


def image_id(name: str, platform: str | None = None) -> str:
    """It is pulled if the engine lacks it."""
    api = engine()
    with explained("image-missing", f"get the image {name}"):
        try:
            return str(api.inspect_image(name)["Id"])
        except ImageNotFound:
            in_background(lambda: api.pull(name, platform=platform)).result(_PULL_LIMIT)
            return str(api.inspect_image(name)["Id"])


@contextmanager
def explained(cause: str, task: str) -> Iterator[None]:
    try:
        yield
    except ERRORS as error:
        said = error.explanation if isinstance(error, APIError) else str(error)
        raise DeviceFault(cause, f"Docker cannot {task}: {said or 'no answer in time'}") from error


@cache
def _client(address: str) -> docker.APIClient:
    return docker.APIClient(address, timeout=_PATIENCE, max_pool_size=64)
