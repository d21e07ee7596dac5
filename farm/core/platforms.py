"""The systems that a bundle can be built for."""

from enum import StrEnum
from typing import NamedTuple

OLDEST_ANDROID_API = 21


class Compilers(NamedTuple):
    c: str
    cxx: str


class Platform(StrEnum):
    LINUX_X86_64 = "linux-x86_64"
    LINUX_AARCH64 = "linux-aarch64"
    LINUX_ARMV7 = "linux-armv7"
    ANDROID_ARMV7 = "android-armv7"
    ANDROID_AARCH64 = "android-aarch64"

    @property
    def os(self) -> str:
        return self.partition("-")[0]

    @property
    def arch(self) -> str:
        return self.partition("-")[2]

    def compilers(self, android_api: int = OLDEST_ANDROID_API) -> Compilers:
        """As Debian and the NDK name those that build for it."""
        triplet = _TRIPLETS[self]
        if self.os == "android":
            return Compilers(f"{triplet}{android_api}-clang", f"{triplet}{android_api}-clang++")
        return Compilers(f"{triplet}-gcc", f"{triplet}-g++")


_TRIPLETS = {
    Platform.LINUX_X86_64: "x86_64-linux-gnu",
    Platform.LINUX_AARCH64: "aarch64-linux-gnu",
    Platform.LINUX_ARMV7: "arm-linux-gnueabihf",
    Platform.ANDROID_AARCH64: "aarch64-linux-android",
    Platform.ANDROID_ARMV7: "armv7a-linux-androideabi",
}
_ARCH_ALIASES = {
    "amd64": "x86_64",
    "x86-64": "x86_64",
    "arm64": "aarch64",
    "arm64-v8a": "aarch64",
    "armhf": "armv7",
    "armv7l": "armv7",
    "armv7a": "armv7",
    "armv8l": "armv7",
    "armeabi-v7a": "armv7",
}


def canonical_arch(name: str) -> str:
    """farm's name for a CPU that `uname -m`, Debian or Android calls `name`."""
    return _ARCH_ALIASES.get(name.lower(), name.lower())


def parse_platform(text: str) -> Platform:
    """Read `<os>-<arch>` in any letter case and with any alias. Raises ValueError."""
    system, _, arch = text.lower().partition("-")
    return Platform(f"{system}-{canonical_arch(arch)}")
