"""The libraries that only a lab with many hosts installs."""

from importlib.util import find_spec

from farm.core.errors import UsageError


def require_extra(what: str) -> None:
    """Call it before importing any of them. `what` is the command or the flag that was typed."""
    if not all(map(find_spec, ("httpx", "temporalio", "websockets"))):
        raise UsageError(
            f"{what} needs the extra `lab`. Install it from farm's source folder with "
            "`pip install '.[lab]'`."
        )
