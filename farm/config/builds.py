"""How bundles are built."""

from pathlib import Path
from typing import Annotated, Any

from msgspec import Struct
from pydantic import Field

from farm.config.addresses import Word
from farm.config.document import Place
from farm.config.reading import Section
from farm.config.values import Duration, Env, HostPath, ShellCommand, placeholders
from farm.core.platforms import OLDEST_ANDROID_API


class BuildSection(Section):
    source: HostPath | None = None
    command: ShellCommand | None = None
    env: Env = Field(default_factory=dict)
    base: Word | None = None
    image: Annotated[Word, placeholders("{platform}")] | None = None
    network: Word | None = None
    android_api: Annotated[int, Field(ge=OLDEST_ANDROID_API, le=99)] | None = None
    timeout: Duration | None = None


class BuildSpec(Struct, frozen=True, kw_only=True):
    source: Path
    command: str
    env: tuple[tuple[str, str], ...] = ()
    base: str = "debian:bookworm"
    image: str | None = None
    """The user's own, in place of the one that farm makes from `base`."""
    network: str | None = None
    android_api: int = OLDEST_ANDROID_API
    timeout: float = 12 * 3600.0


def resolve_build(*layers: tuple[BuildSection | None, Place]) -> BuildSpec | None:
    """Each layer is a `build` and the place that holds it. Later ones win, key by key."""
    written = [(section, place / "build") for section, place in layers if section is not None]
    if not written:
        return None
    keys: dict[str, Any] = {}
    env: dict[str, str] = {}
    for section, place in written:
        if section.base and section.image:
            raise (place / "image").error("your own `image` has no use for `base`. Remove one.")
        keys |= {"image": None} if section.base else {}
        keys |= section.model_dump(exclude_none=True, exclude={"env"})
        env |= section.env
    for key in ("source", "command"):
        if key not in keys:
            raise written[-1][1].error(f"the key `{key}` is missing. Add it.")
    return BuildSpec(**keys, env=tuple(sorted(env.items())))
