"""The workers and the devices that a server knows."""

from msgspec import Struct
from msgspec.structs import replace

from farm.client.server import Server
from farm.core.availability import DeviceStatus, WorkerStatus


class Lab(Struct, frozen=True):
    devices: tuple[DeviceStatus, ...]
    workers: tuple[WorkerStatus, ...] = ()


def lab_of(server: Server) -> Lab:
    lab = server.call(lambda api: api.get("/api/devices", Lab))
    # It was a worker that asked the device, so `yours` is not about this client.
    return replace(lab, devices=tuple(replace(each, yours=False) for each in lab.devices))
