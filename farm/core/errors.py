"""What can go wrong besides a test. A failed test is data, never an exception."""

from pathlib import Path


class FarmError(Exception):
    """The root of every error that farm raises on purpose."""

    exit_status = 2


class UsageError(FarmError):
    """The request cannot be carried out as it was made."""


class ConfigError(UsageError):
    """A mistake in a file that the user wrote."""

    def __init__(self, message: str, file: Path, line: int | None = None) -> None:
        super().__init__(f"{file}:{line}: {message}" if line else f"{file}: {message}")
        self.file = file
        self.line = line


class Fault(FarmError):
    """Something that is no test's fault and keeps work from running. It becomes a `Problem`.

    `cause` is a short stable id. The message says why, and what to do.
    """

    exit_status = 3

    def __init__(self, cause: str, message: str) -> None:
        super().__init__(message)
        self.cause = cause


class BundleFault(Fault):
    """A bundle is missing or unsound, or does not fit its device."""


class RuntimeFault(Fault):
    """A TFLite runtime or a toolchain cannot be provided."""


class DeviceFault(Fault):
    """A device cannot be reached, or cannot do what farm asks of it."""


class DeviceLost(DeviceFault):
    """A device that was working has dropped the link or stopped answering."""

    def __init__(self, message: str) -> None:
        super().__init__("device-lost", message)

    @classmethod
    def while_sending(cls, device_name: str, error: Exception) -> "DeviceLost":
        return cls(
            f"{device_name} stopped taking data ({str(error) or 'the link closed'}). "
            "Check its power and its cable or network."
        )


class LeaseLost(DeviceLost):
    """Another controller has the device now."""
