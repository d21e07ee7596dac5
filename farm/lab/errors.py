"""What can go wrong between the hosts of a lab."""

from farm.core.errors import FarmError, UsageError


class ServerAway(FarmError):
    """No whole answer came. The request may have been carried out, and may work later."""

    exit_status = 3


class Refused(FarmError):
    """The server answered with an error, which is the message. `status` is HTTP's."""

    def __init__(self, message: str, status: int) -> None:
        super().__init__(message)
        self.status = status
        self.exit_status = 3 if status >= 500 else 2


class BadMessage(UsageError):
    """It is not what the protocol says."""


class WrongContent(FarmError):
    """A file does not have the hash that names it."""

    exit_status = 3


class TooLarge(UsageError):
    """A file or a message is past its limit."""


class CannotKeep(FarmError):
    """A file cannot be written to the cache, as when its disk is full."""

    exit_status = 3


class NotYours(UsageError):
    """A worker spoke of what is not in its share."""


class OutOfDate(UsageError):
    """What the sender went by no longer holds."""
