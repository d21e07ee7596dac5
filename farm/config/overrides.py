"""Which cases an override concerns, and what it changes for them."""

from typing import Annotated, Any

from msgspec import Struct
from msgspec.structs import replace
from pydantic import AfterValidator, ConfigDict

from farm.config.delegates import option_value
from farm.config.reading import Context, Mistake, Section, suggest
from farm.config.tolerances import Tolerance
from farm.config.values import Globs, with_variant
from farm.core.cells import Case, Cell, Kind
from farm.core.selection import cell_matches, matches
from farm.core.timing import DEFAULT_TIMING

DEFAULT_LOCATE = 120.0


def _known_kinds(globs: tuple[str, ...]) -> tuple[str, ...]:
    for index, glob in enumerate(globs):
        if not any(matches([glob], kind) for kind in Kind):
            raise Mistake(f"{glob!r} matches no kind. {suggest(glob, list(Kind))}", index)
    return globs


class When(Section):
    """Globs on whole names: OR within a key, AND across keys. Each axis is a key too."""

    model_config = ConfigDict(extra="allow")
    __pydantic_extra__: dict[str, Globs]

    target: Globs = ()
    tflite: Globs = ()
    backend: Globs = ()
    kind: Annotated[Globs, AfterValidator(_known_kinds)] = ()
    suite: Globs = ()
    name: Globs = ()

    @classmethod
    def known_keys(cls, context: Context) -> list[str]:
        return [*cls.model_fields, *context.axes]

    @property
    def globs(self) -> dict[str, Any]:
        """As the fields of a Scope or an Expectation."""
        by_axis = self.__pydantic_extra__.items()
        axes = tuple(f"{axis}={glob}" for axis, globs in by_axis for glob in globs)
        return {key: globs for key, globs in self if key in When.model_fields} | {"axes": axes}


class Scope(Struct, frozen=True):
    """A `When` as plain data."""

    target: tuple[str, ...] = ()
    tflite: tuple[str, ...] = ()
    backend: tuple[str, ...] = ()
    kind: tuple[str, ...] = ()
    suite: tuple[str, ...] = ()
    name: tuple[str, ...] = ()
    axes: tuple[str, ...] = ()
    """Each is `NAME=GLOB`."""

    def matches(self, cell: Cell, case: Case) -> bool:
        return (
            self.reaches(cell, case.kind)
            and matches(self.suite, case.suite)
            and matches(self.name, case.name)
        )

    def reaches(self, cell: Cell, kind: Kind) -> bool:
        """Whether some case of this kind in this cell could match."""
        in_cell = cell_matches(cell, self.target, self.tflite, self.backend, self.axes)
        return in_cell and matches(self.kind, kind)

    @property
    def takes_any_name(self) -> bool:
        return all(not globs or "*" in globs for globs in (self.suite, self.name))


class CaseSettings(Struct, frozen=True):
    """How one case runs. Cases with equal settings can share a process."""

    timeout: float
    retries: int
    env: tuple[tuple[str, str], ...] = ()
    """Sorted by name, with `{bundle}` still in it."""
    skip: str | None = None
    delegate_options: tuple[tuple[str, str], ...] = ()
    """In the order written, with booleans as `1` and `0`."""
    tolerance: Tolerance | None = None
    runtime: str | None = None
    """A Python on the device, with `{bundle}` still in it."""
    locate: float = DEFAULT_LOCATE
    """Seconds for finding a failing model's first bad operator."""
    timing: float = DEFAULT_TIMING
    """Seconds for a model's warm-up and repeats. With 0 it is not measured."""

    def filled_in(self, cell: Cell) -> "CaseSettings":
        """With the placeholders that the cell decides replaced."""
        variant, settings = cell.variant, self
        if self.runtime:
            runtime = with_variant(self.runtime, variant).replace("{tflite}", cell.tflite)
            settings = replace(settings, runtime=runtime)
        if not variant:
            return settings
        env = tuple((name, with_variant(value, variant)) for name, value in self.env)
        options = tuple(
            (name, option_value(with_variant(value, variant)))
            for name, value in self.delegate_options
        )
        return replace(settings, env=env, delegate_options=options)


class Override(Struct, frozen=True):
    when: Scope
    changed: tuple[str, ...]
    """The fields of `values` that replace a case's. Its `env` and options are always added."""
    values: CaseSettings

    def apply(self, settings: CaseSettings) -> CaseSettings:
        env = tuple(sorted(dict(settings.env + self.values.env).items()))
        options = tuple(dict(settings.delegate_options + self.values.delegate_options).items())
        changes = {key: getattr(self.values, key) for key in self.changed}
        return replace(settings, env=env, delegate_options=options, **changes)
