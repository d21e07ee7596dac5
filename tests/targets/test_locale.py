"""A device that speaks German, with Debian's own locale and translations."""

import subprocess
from contextlib import closing
from shlex import quote

import pytest

from farm.core.errors import DeviceFault
from farm.targets.leases import Holder, Lease
from farm.targets.shell import Shell
from tests.lab.debian import unpacked
from tests.lab.host import cached
from tests.targets.drivers import device_of


class German:
    """As if its login had set the locale."""

    def __init__(self, device, locales):
        self.name, self._device, self._locales = device.name, device, locales

    def open(self, timeout):
        channel = self._device.open(timeout)
        line = f"export LOCPATH={quote(str(self._locales))} LC_ALL=de_DE.UTF-8 LANGUAGE=de\n"
        channel.send(line.encode(), timeout)
        return channel


@pytest.fixture
def german(sshd, home):
    root = unpacked("locales", "libc-l10n")

    def compile_locale(folder):
        command = ["localedef", "-i", "de_DE", "-f", "UTF-8", folder / "de_DE.UTF-8"]
        env = {"I18NPATH": str(root / "usr/share/i18n"), "PATH": "/usr/bin:/bin"}
        subprocess.run(command, env=env, check=True)

    locales = cached("locales/de", compile_locale)
    with closing(device_of(sshd)) as device, Shell(German(device, locales)) as shell:
        yield shell, root / "usr/share/locale"


@pytest.fixture
def full_disk(german, sshd):
    """Its mounts are the server's own. The disk has inodes for a few folders and no more."""
    shell, translations = german
    folder = sshd.new_workdir()
    mounted = shell.run(
        f"mkdir -p {quote(folder)} && mount -t tmpfs -o size=4k,nr_inodes=4 full {quote(folder)} "
        f"&& mount --bind {quote(str(translations))} /usr/share/locale"
    )
    if mounted.status:
        pytest.skip(f"mounting needs root: {mounted.text}")
    shell.run(f"cd {quote(folder)} && mkdir 1 2 größe")
    yield folder
    shell.run(f"umount {quote(folder)} /usr/share/locale")


def test_farm_reads_english_and_programs_keep_the_device_s_locale(german, full_disk):
    shell, _ = german
    with pytest.raises(DeviceFault) as caught:
        Lease(shell, full_disk, Holder("a test")).acquire(0, lambda *_: None)
    assert caught.value.cause == "disk-full"
    assert "größe" in shell.run(f"ls {quote(full_disk)}").text.split()
    job = shell.start(f"mkdir {quote(full_disk)}/more")
    assert "kein Speicherplatz" in b"".join(job.read_to_end(30)).decode()
