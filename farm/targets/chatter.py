"""Lines that every program on a device prints, such as a loader's warning of a stale preload."""

from msgspec import Struct


class Chatter(Struct, frozen=True):
    lines: tuple[bytes, ...] = ()
    """Each with its newline."""

    @classmethod
    def of(cls, printed: bytes) -> "Chatter":
        """From what a program printed that does nothing."""
        lines = dict.fromkeys(line + b"\n" for line in printed.split(b"\n") if line.strip())
        return cls(tuple(lines))

    def removed_from(self, output: bytes) -> bytes:
        if not any(line in output for line in self.lines):
            return output
        return b"".join(line for line in output.splitlines(True) if line not in self.lines)

    def split(self, output: bytes) -> tuple[bytes, bytes]:
        """A piece of a stream without these lines, and its end if that may be the start of one."""
        if not self.lines:
            return output, b""
        output = self.removed_from(output)
        last_line = output.rpartition(b"\n")[2]
        if any(line.startswith(last_line) for line in self.lines):
            return output.removesuffix(last_line), last_line
        return output, b""
