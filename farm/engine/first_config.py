"""A first farm.yaml, from what its devices say of themselves."""

import re
from collections.abc import Callable, Sequence
from contextlib import closing
from itertools import count

import yaml
from pydantic import TypeAdapter, ValidationError

from farm.config import AdbSpec, DeviceSpec, LocalSpec, SshSpec
from farm.config.addresses import Host, Word, split_port
from farm.core.errors import DeviceFault, UsageError
from farm.core.platforms import Platform, canonical_arch
from farm.targets import connect
from farm.targets.preflight.fit import has_opencl
from farm.targets.preflight.system import BYTE_AT
from farm.targets.shell import Shell

_HEAD = """\
tflite: [2.5, 2.7, 2.9]

bundle:
  # A folder or a tar archive for each platform and version.
  path: builds/{platform}/tflite-{tflite}
  tests: [DelegateUnitTests]

# models: [models/*.tflite]

"""
# A 64-bit kernel may have a 32-bit system on it, so the shell's own ELF class counts too.
_PROBE = f"""{BYTE_AT}
echo "$(getprop ro.product.cpu.abi)/$(uname -m)/$(byte_at 4 /proc/$$/exe)"
"""


def specs_for(hosts: Sequence[str], serials: Sequence[str], local: bool) -> list[DeviceSpec]:
    specs: list[DeviceSpec] = [LocalSpec(name="desktop")] if local else []
    try:
        for login, port in dict.fromkeys(map(split_port, hosts)):
            user, host = TypeAdapter(Host).validate_python(login)
            specs.append(SshSpec(name=host, host=host, user=user, port=port))
        for serial in map(TypeAdapter(Word).validate_python, dict.fromkeys(serials)):
            specs.append(AdbSpec(name=serial, serial=serial))
    except ValidationError as error:
        # Without the text itself, which may hold a password.
        raise UsageError(
            f"A host or serial is wrong: {error.errors()[0]['ctx']['error']}"
        ) from None
    except ValueError as error:
        raise UsageError(f"--ssh: {error}") from None
    return specs


def first_config(specs: Sequence[DeviceSpec], progress: Callable[[str], None]) -> str:
    """Raises DeviceFault if one cannot be asked."""
    targets: dict[str, dict[str, object]] = {}
    for spec in specs:
        platform, backends = _probe(spec)
        stem, keys = _written(spec)
        numbered = (stem if number == 1 else f"{stem}-{number}" for number in count(1))
        name = next(each for each in numbered if each not in targets)
        targets[name] = keys | {"platform": platform.value, "backends": backends}
        progress(f"{name}: {platform}, with {', '.join(backends)}")
    return _HEAD + yaml.safe_dump({"targets": targets}, sort_keys=False, default_flow_style=None)


def _written(spec: DeviceSpec) -> tuple[str, dict[str, object]]:
    if isinstance(spec, SshSpec):
        word = re.match(r"[a-z][\w-]*", spec.host.lower())
        is_ipv6 = ":" in spec.host
        keys = {"transport": "ssh", "host": spec.host, "port": spec.port, "user": spec.user}
        given: dict[str, object] = {key: value for key, value in keys.items() if value}
        return (word[0] if word and not is_ipv6 else "board"), given
    if isinstance(spec, AdbSpec):
        return "phone", {"transport": "adb", "serial": spec.serial}
    return spec.name, {"transport": "local"}


def _probe(spec: DeviceSpec) -> tuple[Platform, list[str]]:
    with closing(connect(spec)) as device, Shell(device) as shell:
        platform = platform_of(shell)
        backends = ["CpuRef"]
        if platform.arch != "x86_64":
            backends.append("CpuAcc")
            if has_opencl(shell, platform.arch, ()):
                backends.append("GpuAcc")
        return platform, backends


def platform_of(shell: Shell) -> Platform:
    return platform_from(shell.device.name, shell.run(_PROBE).text)


def platform_from(name: str, answer: str) -> Platform:
    abi, machine, elf_class = (part.strip() for part in answer.split("/"))
    arch = canonical_arch(abi or machine)
    if not abi and "001" in elf_class.split():
        arch = {"aarch64": "armv7", "x86_64": "x86"}.get(arch, arch)
    found = f"{'android' if abi else 'linux'}-{arch}"
    if found not in list(Platform):
        raise DeviceFault("wrong-cpu", f"{name} is {found}. farm knows {', '.join(Platform)}.")
    return Platform(found)
