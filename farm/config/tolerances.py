"""How far an output may be from its reference, and how a file says so."""

from typing import Annotated, Self

from msgspec import Struct
from msgspec.structs import replace
from pydantic import (
    Field,
    GetPydanticSchema,
    ValidatorFunctionWrapHandler,
    WrapValidator,
    model_validator,
)

from farm.config.reading import Section, suggest


class Tolerance(Struct, frozen=True, kw_only=True):
    """Allows `|got - want| <= atol + rtol * |want| + peak * max|want|`."""

    atol: float = 0.0
    rtol: float = 0.0
    peak: float = 0.0
    steps: int | None = None
    """For quantized values. None allows them the bound above, and at least one step."""


DEFAULT_TOLERANCE = Tolerance(atol=1e-5, peak=1e-3, steps=1)
PRESETS = {
    "default": DEFAULT_TOLERANCE,
    "fp16": replace(DEFAULT_TOLERANCE, peak=1e-2),
    "nnapi": Tolerance(atol=1e-5, rtol=5 * 2**-23, steps=1),
    "nnapi-relaxed": Tolerance(atol=5 * 2**-10, rtol=5 * 2**-10, steps=1),
    "exact": Tolerance(steps=0),
}

_Bound = Annotated[float, Field(ge=0, allow_inf_nan=False)]


class ToleranceSection(Section):
    atol: _Bound = 0.0
    rtol: _Bound = 0.0
    peak: _Bound = 0.0
    steps: Annotated[int, Field(ge=0, le=2**32)] | None = None

    @model_validator(mode="after")
    def _says_something(self) -> Self:
        if not self.model_fields_set:
            raise ValueError("is empty. Give it `atol`, `rtol`, `peak` or `steps`.")
        return self

    def tolerance(self) -> Tolerance:
        if self.model_fields_set == {"steps"}:
            return replace(DEFAULT_TOLERANCE, steps=self.steps)
        return Tolerance(**self.model_dump())


def _read(value: object, as_section: ValidatorFunctionWrapHandler) -> Tolerance:
    if not isinstance(value, str):
        section: ToleranceSection = as_section(value)
        return section.tolerance()
    if preset := PRESETS.get(value.lower()):
        return preset
    raise ValueError(
        f"{value!r} is no preset. {suggest(value, PRESETS)} "
        "For bounds of your own, write {atol: 0.001, rtol: 0.01} or {steps: 2}."
    )


WrittenTolerance = Annotated[
    Tolerance,
    GetPydanticSchema(lambda _, schema_of: schema_of(ToleranceSection)),
    WrapValidator(_read),
]
"""A preset's name, or a ToleranceSection."""
