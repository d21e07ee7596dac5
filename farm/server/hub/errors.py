"""Why a server turns down a message that is well formed."""

from farm.core.errors import UsageError


class NotYours(UsageError):
    """A worker spoke of what is not in its share."""


class OutOfDate(UsageError):
    """What the sender went by no longer holds."""
