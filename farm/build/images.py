"""The toolchain images, and containers of them that see a build's folders."""

import hashlib
import os
from collections import deque
from collections.abc import Callable
from importlib.resources import files
from io import BytesIO
from pathlib import Path

from farm.build.jobs import BuildJob
from farm.build.toolchains import Folders, Toolchain
from farm.config import DockerSpec
from farm.config.addresses import Volume
from farm.core.device import Device
from farm.core.errors import RuntimeFault
from farm.targets.docker.device import DockerDevice
from farm.targets.docker.engine import engine, explained, image_id

_INSIDE = Folders(*(Path("/farm", name) for name in Folders._fields))
_READ_ONLY = (_INSIDE.source, _INSIDE.support)
_SILENCE = 1800
_LINES_SHOWN = 15


def docker_toolchain(job: BuildJob, progress: Callable[[str], None]) -> Toolchain:
    spec = job.spec
    name = (
        spec.image.replace("{platform}", job.platform) if spec.image else _own_image(job, progress)
    )
    image = image_id(name)
    with explained("image-missing", f"inspect {name}"):
        set_by_image = engine().inspect_image(image)["Config"].get("Env") or []
        rootless = "name=rootless" in (engine().info().get("SecurityOptions") or [])
    env = dict(zip(("CC", "CXX"), job.platform.compilers(spec.android_api), strict=True))
    env = {
        key: value
        for key, value in env.items()
        if not any(e.startswith(f"{key}=") for e in set_by_image)
    }

    def enter(folders: Folders) -> tuple[Device, Folders]:
        volumes = tuple(
            Volume(outside, str(inside), read_only=inside in _READ_ONLY)
            for outside, inside in zip(folders, _INSIDE, strict=True)
        )
        # A rootless engine's root is the user already.
        user = "0:0" if rootless else f"{os.getuid()}:{os.getgid()}"
        container = DockerSpec(name=name, image=image, network=spec.network, volumes=volumes)
        return DockerDevice(container, user), _INSIDE

    short_id = image.removeprefix("sha256:")[:12]
    return Toolchain(f"{name} ({short_id})", image, env | {"HOME": str(_INSIDE.shared)}, enter)


def _own_image(job: BuildJob, progress: Callable[[str], None]) -> str:
    """Its name. It is made again when its Dockerfile or its base has changed."""
    kind = "android" if job.platform.os == "android" else job.platform
    dockerfile = files(__package__).joinpath("dockerfiles", f"{kind}.Dockerfile").read_bytes()
    base = job.spec.base
    name = f"farm-{kind}:{hashlib.sha256(dockerfile + image_id(base).encode()).hexdigest()[:12]}"
    with explained("image-missing", f"build {name}"):
        if engine().images(name, quiet=True):
            return name
        progress(f"Making the image {name} from {base}")
        last: deque[str] = deque(maxlen=_LINES_SHOWN)
        for news in engine().build(
            fileobj=BytesIO(dockerfile),
            tag=name,
            buildargs={"BASE": base},
            network_mode=job.spec.network,
            timeout=_SILENCE,
            rm=True,
            forcerm=True,
            decode=True,
        ):
            last += filter(str.strip, (news.get("stream") or news.get("error", "")).splitlines())
            if "error" in news:
                advice = f"Cannot make {name}. `base` must be a Debian or Ubuntu whose apt works."
                raise RuntimeFault("no-toolchain", "\n".join([advice, *last]))
    return name
