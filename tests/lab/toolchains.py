"""How this x86-64 computer builds and runs a program for each platform."""

from dataclasses import dataclass
from pathlib import Path

from tests.lab.host import program

NATIVE = "linux-x86_64"


@dataclass(frozen=True)
class CrossToolchain:
    triplet: str
    qemu: str

    @property
    def sysroot(self) -> Path:
        return Path("/usr", self.triplet)


CROSS = {
    "linux-aarch64": CrossToolchain("aarch64-linux-gnu", "qemu-aarch64-static"),
    "linux-armv7": CrossToolchain("arm-linux-gnueabihf", "qemu-arm-static"),
}


def compiler(platform: str) -> Path:
    if platform == NATIVE:
        return program("g++", "g++")
    triplet = CROSS[platform].triplet
    return program(f"{triplet}-g++", f"g++-{triplet}")


def launcher(platform: str) -> list[str]:
    if platform == NATIVE:
        return []
    cross = CROSS[platform]
    return [str(program(cross.qemu, "qemu-user-static")), "-L", str(cross.sysroot)]
