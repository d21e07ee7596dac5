"""qemu: getting it, starting it, and talking to it while it runs."""

import json
import os
import re
import shutil
import socket
from pathlib import Path

from farm.boards.spec import BASE_SUITE, GUEST_ADDRESS, BoardSpec
from farm.bundles.cache import cached_folder
from farm.debian import Apt, Progress, host_architecture, no_progress, unpack
from farm.tools import run_tool

LOOPBACK = "127.0.0.1"
KERNEL = "kernel"
INITRAMFS = "initramfs"
DISK = "disk.img"

_MONITOR = "monitor.sock"
_MONITOR_TIMEOUT = 60
_MACHINES = {
    "arm64": ("qemu-system-aarch64", "virt", "cortex-a72"),
    "armhf": ("qemu-system-arm", "virt,highmem=off", "cortex-a7"),
}


def provide_tools(progress: Progress = no_progress) -> Path:
    """qemu and mke2fs with all their libraries, so that the host's own release does not matter."""
    architecture = host_architecture()

    def fill(root: Path) -> None:
        with Apt(BASE_SUITE, architecture, progress) as apt:
            unpack(apt.download_closure(["qemu-system-arm", "e2fsprogs"]), root)
        shutil.rmtree(root / "usr/share")

    return cached_folder(f"boards/tools-{BASE_SUITE}-{architecture}", fill)


def make_disk(file: Path) -> None:
    """An empty file system. It takes room on the host only as it fills."""
    root = provide_tools()
    file.unlink(missing_ok=True)
    options = ["-q", "-t", "ext4", "-E", "assume_storage_prezeroed=1"]
    run_tool(
        [*_tool("sbin/mke2fs"), *options, file, "4G"],
        purpose="make the board's disk",
        cause="board-failed",
        timeout=300,
        env={"MKE2FS_CONFIG": str(root / "etc/mke2fs.conf")},
    )


def qemu_command(spec: BoardSpec) -> list[str]:
    """To be run in the board's folder. Its standard streams are the board's serial port."""
    program, machine, usual_cpu = _MACHINES[spec.architecture]
    panic = 1 if spec.reboots_after_panic else 0
    # The board can reach nothing. Port 0 lets the host choose a free one at each start.
    network = f"user,id=net,restrict=on,ipv6=off,hostfwd=tcp:{LOOPBACK}:0-{GUEST_ADDRESS}:22"
    return [
        *_tool(f"usr/bin/{program}"),
        *("-nodefaults", "-no-user-config", "-display", "none"),
        *("-machine", machine, "-cpu", spec.cpu or usual_cpu),
        *("-smp", str(spec.cores), "-m", str(spec.megabytes)),
        *("-kernel", KERNEL, "-initrd", INITRAMFS),
        *("-accel", "tcg,tb-size=256"),  # In MB. Translated code would grow to 1 GB.
        # qemu translates a page again for each address that it is mapped at. Without norandmaps
        # every start is slow, and overwriting such a page, as a reboot does, takes minutes.
        *("-append", f"console=ttyAMA0 quiet norandmaps panic={panic}"),
        *("-serial", "stdio", "-qmp", f"unix:{_MONITOR},server=on,wait=off"),
        *("-netdev", network, "-device", "virtio-net-device,netdev=net"),
        *("-drive", f"if=none,id=disk,file={DISK},format=raw"),
        *("-device", "virtio-blk-device,drive=disk", "-device", "virtio-rng-device"),
    ]


def ssh_port(folder: Path) -> int:
    """Raises OSError unless qemu is running in `folder`."""
    table = tell_qemu(folder, "info usernet")
    found = re.search(r"HOST_FORWARD\]\s+\d+\s+\S+\s+(\d+)", table)
    if not found:
        raise ConnectionError("qemu forwards no port")
    return int(found[1])


def tell_qemu(folder: Path, command: str) -> str:
    """The answer to a command of qemu's monitor. Raises OSError unless it is running."""
    requests = [
        {"execute": "qmp_capabilities"},
        {"execute": "human-monitor-command", "arguments": {"command-line": command}},
    ]
    with socket.socket(socket.AF_UNIX) as monitor:
        monitor.settimeout(_MONITOR_TIMEOUT)
        handle = os.open(folder, os.O_PATH)
        try:
            # A socket's path has room for 107 bytes, and the folder's may be longer.
            monitor.connect(f"/proc/self/fd/{handle}/{_MONITOR}")
        finally:
            os.close(handle)
        with monitor.makefile() as lines:
            answers = (reply["return"] for reply in map(json.loads, lines) if "return" in reply)
            for request in requests:
                monitor.sendall(json.dumps(request).encode())
                if (answer := next(answers, None)) is None:
                    raise ConnectionError("qemu has ended")
    return str(answer)


def _tool(path: str) -> list[str]:
    root = provide_tools()
    loader = next(root.glob("lib/*/ld-linux*"))
    libraries = f"{loader.parent}:{root / 'usr/lib' / loader.parent.name}"
    return [str(loader), "--library-path", libraries, str(root / path)]
