"""What a board boots: Debian's kernel, and a root file system in an initramfs."""

import hashlib
import os
import shutil
import stat
import tempfile
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import BinaryIO, NamedTuple

from farm.boards.spec import BASE_SUITE, GUEST_ADDRESS, NETWORK_IS_UP, USER, BoardSpec
from farm.bundles.cache import cached_folder
from farm.debian import Apt, Progress, link_to_usr, unpack

_KERNELS = {"arm64": "linux-image-cloud-arm64", "armhf": "linux-image-armmp"}
_MODULES = ("virtio_mmio", "virtio_net", "virtio_blk", "virtio_rng", "crc32c_generic", "ext4")
# Emulating the dynamic loader would take most of the time of each shell command.
_BASE_PACKAGES = ("busybox-static", "dropbear-bin", "libstdc++6")
_UNNEEDED = ("usr/share/doc", "usr/share/man", "usr/share/locale", "usr/lib/*/gconv")

_INIT = f"""\
#!/bin/busybox sh
export PATH=/bin:/sbin:/usr/bin:/usr/sbin
busybox mkdir -p /proc /sys /tmp /run /var/tmp /sbin /usr/bin /usr/sbin
busybox mount -t proc proc /proc
busybox --install -s
mount -t sysfs sys /sys
mount -t devtmpfs dev /dev
mkdir /dev/pts /dev/shm
mount -t devpts pts /dev/pts
mount -t tmpfs shm /dev/shm
mount -t tmpfs tmp /tmp
ln -s /proc/self/fd /dev/fd
for module in /modules/*; do insmod $module; done
mount -t ext4 /dev/vda /var/tmp || poweroff -f
chmod 1777 /var/tmp
chown -R {USER}:{USER} /home/{USER}
hostname -F /etc/hostname
ip link set lo up
ip link set eth0 up
ip addr add {GUEST_ADDRESS}/24 dev eth0
echo {NETWORK_IS_UP}
exec init
"""

# A line on the serial port is the power button.
_INITTAB = """\
::respawn:/usr/sbin/dropbear -F -E -s -r /etc/dropbear/host_key
ttyAMA0::respawn:/bin/sh -c 'read line && poweroff'
::shutdown:/bin/umount -r /var/tmp
"""


class _Entry(NamedTuple):
    path: str
    mode: int
    content: bytes = b""
    device: tuple[int, int] = (0, 0)


def write_kernel(spec: BoardSpec, file: Path, progress: Progress) -> None:
    shutil.copyfile(_kernel(spec, progress) / "kernel", file)


def write_initramfs(
    spec: BoardSpec, file: Path, name: str, host_key: bytes, login_key: bytes, progress: Progress
) -> None:
    """Archives one after the other, which the kernel unpacks into one tree."""
    shared = [_root(spec, progress) / "root.cpio", _kernel(spec, progress) / "modules.cpio"]
    with file.open("wb") as stream:
        for archive in shared:
            stream.write(archive.read_bytes())
        _write_cpio(stream, _settings(name, host_key, login_key))


def _settings(name: str, host_key: bytes, login_key: bytes) -> Iterator[_Entry]:
    homes = ("root", f"home/{USER}")
    for folder in ("dev", "etc", "etc/dropbear", "home", *homes):
        yield _Entry(folder, stat.S_IFDIR | 0o755)
    for home in homes:
        yield _Entry(f"{home}/.ssh", stat.S_IFDIR | 0o700)
        yield _Entry(f"{home}/.ssh/authorized_keys", stat.S_IFREG | 0o600, login_key)
    texts = {
        "etc/group": f"root:x:0:\n{USER}:x:1000:\n",
        "etc/hostname": f"{name}\n",
        "etc/inittab": _INITTAB,
        "etc/passwd": f"root:x:0:0::/root:/bin/sh\n{USER}:x:1000:1000::/home/{USER}:/bin/sh\n",
        "etc/shells": "/bin/sh\n",
    }
    for path, text in texts.items():
        yield _Entry(path, stat.S_IFREG | 0o644, text.encode())
    yield _Entry("etc/dropbear/host_key", stat.S_IFREG | 0o600, host_key)
    yield _Entry("init", stat.S_IFREG | 0o755, _INIT.encode())
    yield _Entry("dev/console", stat.S_IFCHR | 0o600, device=(5, 1))


def _root(spec: BoardSpec, progress: Progress) -> Path:
    packages = sorted({*_BASE_PACKAGES, *spec.packages})

    def fill(folder: Path) -> None:
        root = folder / "root"
        with Apt(spec.suite, spec.architecture, progress) as apt:
            unpack(apt.download_closure(packages), root)
        link_to_usr(root)
        for pattern in _UNNEEDED:
            for unneeded in root.glob(pattern):
                shutil.rmtree(unneeded)
        with (folder / "root.cpio").open("wb") as stream:
            _write_cpio(stream, _tree(root))
        shutil.rmtree(root)

    digest = hashlib.sha256(" ".join(packages).encode()).hexdigest()[:12]
    return cached_folder(f"boards/root-{spec.suite}-{spec.architecture}-{digest}", fill)


def _kernel(spec: BoardSpec, progress: Progress) -> Path:
    def fill(folder: Path) -> None:
        with tempfile.TemporaryDirectory(dir=folder) as scratch:
            root = Path(scratch)
            with Apt(BASE_SUITE, spec.architecture, progress) as apt:
                unpack(apt.download(apt.dependencies([_KERNELS[spec.architecture]])), root)
            next(root.glob("boot/vmlinuz-*")).rename(folder / "kernel")
            entries = [_Entry("modules", stat.S_IFDIR | 0o755)]
            for number, module in enumerate(_modules_in_load_order(root)):
                path = f"modules/{number:02}-{module.name}"
                entries.append(_Entry(path, stat.S_IFREG | 0o644, module.read_bytes()))
        with (folder / "modules.cpio").open("wb") as stream:
            _write_cpio(stream, entries)

    return cached_folder(f"boards/kernel-{BASE_SUITE}-{spec.architecture}", fill)


def _modules_in_load_order(root: Path) -> list[Path]:
    """Each comes after those that it needs. One that has no file is built in."""
    files = {file.stem.replace("-", "_"): file for file in root.rglob("*.ko")}
    order: list[Path] = []

    def add(name: str) -> None:
        file = files.get(name.replace("-", "_"))
        if file and file not in order:
            needs = file.read_bytes().partition(b"\0depends=")[2].partition(b"\0")[0]
            for needed in needs.decode().split(","):
                add(needed)
            order.append(file)

    for name in _MODULES:
        add(name)
    return order


def _tree(root: Path) -> Iterator[_Entry]:
    for file in sorted(root.rglob("*")):
        path, mode = str(file.relative_to(root)), file.lstat().st_mode
        if stat.S_ISLNK(mode):
            yield _Entry(path, mode, os.fsencode(file.readlink()))
        elif stat.S_ISDIR(mode):
            yield _Entry(path, stat.S_IFDIR | 0o755)
        else:
            # The host's umask must not close a file to the board's user.
            permissions = 0o755 if mode & stat.S_IXUSR else 0o644
            yield _Entry(path, stat.S_IFREG | permissions, file.read_bytes())


def _write_cpio(stream: BinaryIO, entries: Iterable[_Entry]) -> None:
    """The `newc` format. Root owns everything, and a device needs no mknod on the host."""
    for inode, entry in enumerate([*entries, _Entry("TRAILER!!!", 0)], start=1):
        name = os.fsencode(entry.path) + b"\0"
        size = len(entry.content)
        fields = (inode, entry.mode, 0, 0, 1, 0, size, 0, 0, *entry.device, len(name), 0)
        header = b"070701" + b"".join(b"%08x" % field for field in fields) + name
        for piece in (header, entry.content):
            stream.write(piece + bytes(-len(piece) % 4))
