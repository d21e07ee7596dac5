"""How bundles are built."""

from pathlib import Path
from typing import Annotated, Any

from msgspec import Struct
from msgspec.structs import replace
from pydantic import Field

from farm.config.addresses import Word
from farm.config.document import Place
from farm.config.reading import Section
from farm.config.values import (
    Duration,
    Env,
    HostPath,
    ShellCommand,
    placeholders,
    placeholders_in,
    with_variant,
)
from farm.core.cells import Variant
from farm.core.platforms import OLDEST_ANDROID_API


class BuildSection(Section):
    source: HostPath | None = None
    command: ShellCommand | None = None
    env: Env = Field(default_factory=dict)
    base: Word | None = None
    image: Annotated[Word, placeholders("{platform}", axes=True)] | None = None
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
    folder: Path = Path()
    """Where a relative `source` started. Braces in it are no placeholders."""

    @property
    def placeholders(self) -> set[str]:
        return placeholders_in(
            self._written_source, self.command, self.image, *dict(self.env).values()
        )

    def for_variant(self, variant: Variant) -> "BuildSpec":
        return replace(
            self,
            source=self.folder / with_variant(self._written_source, variant),
            command=with_variant(self.command, variant),
            env=tuple((name, with_variant(value, variant)) for name, value in self.env),
            image=self.image and with_variant(self.image, variant),
            folder=Path(),
        )

    @property
    def _written_source(self) -> str:
        is_below = self.source.is_relative_to(self.folder)
        return str(self.source.relative_to(self.folder) if is_below else self.source)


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
        keys |= {"folder": place.file.parent} if section.source else {}
        env |= section.env
    for key in ("source", "command"):
        if key not in keys:
            raise written[-1][1].error(f"the key `{key}` is missing. Add it.")
    return BuildSpec(**keys, env=tuple(sorted(env.items())))
