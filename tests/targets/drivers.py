"""farm's driver for a machine of the lab."""

from pathlib import Path

from farm.config import AdbSpec, DockerSpec, LocalSpec, SshSpec
from farm.config.addresses import Volume
from farm.targets import connect


def spec_of(machine):
    keys = dict(machine.settings)
    match keys.pop("transport"):
        case "ssh":
            files = {key: Path(keys[key]) for key in ("identity_file", "known_hosts")}
            return SshSpec(name=machine.name, **keys | files)
        case "adb":
            host, port = keys["adb_server"].split(":")
            return AdbSpec(name=machine.name, serial=keys["serial"], adb_server=(host, int(port)))
        case "docker":
            folder = keys["volumes"].partition(":")[0]
            volumes = (Volume(Path(folder), folder),)
            return DockerSpec(name=machine.name, image=keys["image"], volumes=volumes)
    return LocalSpec(name=machine.name)


def device_of(machine):
    return connect(spec_of(machine))
