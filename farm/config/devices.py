"""From a target's keys and its `devices` entries to one complete spec for each machine."""

from typing import Any

from msgspec.structs import fields, replace

from farm.config.addresses import local_workdir, remote_workdir
from farm.config.document import Place
from farm.config.schema import AccessSection, TargetSection
from farm.config.specs import AdbSpec, DeviceSpec, DockerSpec, LocalSpec, SshSpec, Transport

_SPECS: dict[Transport, type[DeviceSpec]] = {
    Transport.LOCAL: LocalSpec,
    Transport.SSH: SshSpec,
    Transport.ADB: AdbSpec,
    Transport.DOCKER: DockerSpec,
}
_OF_THE_WORKER = ("devices", "slots", "launcher", "reconnect", "preflight")


def resolve_devices(name: str, target: TargetSection, place: Place) -> tuple[DeviceSpec, ...]:
    if not target.transport:
        _refuse_access(target, place)
        return ()
    shared = _access(target, target.transport, place)
    if not target.devices:
        return (_spec(target.transport, shared, name, place),)

    devices: list[DeviceSpec] = []
    unnamed: list[DeviceSpec] = []
    for index, entry in enumerate(target.devices):
        here = place / "devices" / index
        keys = shared | _access(entry, target.transport, here)
        device = _spec(target.transport, keys, name, here)
        if entry.name:
            device = replace(device, name=entry.name)
        elif device in unnamed:
            raise here.error("this device is listed twice. Remove one, or use `slots`.")
        else:
            unnamed.append(device)
            # One host can front several boards, on different ports.
            if (number := sum(other.name == device.name for other in unnamed)) > 1:
                device = replace(device, name=f"{device.name}#{number}")
        if any(other.name == device.name for other in devices):
            raise here.error(f"two devices are called {device.name!r}. Give each its own `name`.")
        devices.append(device)
    return tuple(devices)


def _refuse_access(target: TargetSection, place: Place) -> None:
    """Without a transport, a target only stands for the one in its worker's config."""
    if not target.worker:
        raise place.error("the key `transport` is missing. Add it.")
    for key in (*AccessSection.model_fields, *_OF_THE_WORKER):
        if key in target.model_fields_set:
            raise (place / key).error(
                f"with no `transport`, this is for the config of the worker {target.worker} to "
                "say. Move it there, or add `transport` for local runs."
            )


def _access(section: AccessSection, transport: Transport, place: Place) -> dict[str, Any]:
    """The keys that this section sets, as fields of the transport's spec."""
    keys = {
        key: value
        for key, value in section
        if key in AccessSection.model_fields and value is not None
    }
    for key in keys:
        fitting = [each for each, spec in _SPECS.items() if key in spec.__struct_fields__]
        if transport not in fitting:
            raise (place / key).error(
                f"this key is for `transport: {fitting[0]}`, not {transport}. "
                "Remove it, or change the transport."
            )
    if section.host:
        user, keys["host"] = section.host
        if user and keys.setdefault("user", user) != user:
            raise (place / "user").error(f"`host` already names the user {user!r}. Remove one.")
    if section.workdir:
        keys["workdir"] = _workdir(section.workdir, transport, place / "workdir")
    return keys


def _workdir(text: str, transport: Transport, place: Place) -> str:
    try:
        if transport is Transport.LOCAL:
            return local_workdir(text, place.file.parent)
        return remote_workdir(text)
    except ValueError as error:
        raise place.error(str(error)) from None


def _spec(transport: Transport, keys: dict[str, Any], target: str, place: Place) -> DeviceSpec:
    keys = {"name": keys.get("host") or keys.get("serial") or target, **keys}
    for field in fields(_SPECS[transport]):
        if field.required and field.name not in keys:
            raise place.error(f"`transport: {transport}` needs the key `{field.name}`. Add it.")
    return _SPECS[transport](**keys)
