"""The keys that choose a delegate and set its options."""

import re
from typing import Annotated

from pydantic import AfterValidator, ValidationInfo

from farm.config.reading import context_of
from farm.config.values import BLANK_IS_EMPTY, BundleMember, Name, refuse_unknown_placeholders

DEFAULT_DELEGATE = "libarmnnDelegate.so"
BUILT_IN_DELEGATES = ("xnnpack", "none")

# Old releases of Arm NN read anything but `0` as true.
_BOOLEANS = dict.fromkeys(("true", "yes", "on"), "1") | dict.fromkeys(("false", "no", "off"), "0")


def _delegate(text: str) -> str:
    return text.lower() if text.lower() in BUILT_IN_DELEGATES else text


def _option_name(text: str) -> str:
    if text.lower() == "backends":
        raise ValueError("farm sets this for each cell, from the target's `backends`. Remove it.")
    if not re.fullmatch(r"\w[\w.-]*", text):
        raise ValueError("not an option's name. Write `name: value`, as in `enable-fast-math: 1`.")
    return text


def option_value(text: str) -> str:
    return _BOOLEANS.get(text.lower(), text)


def _known_placeholders(text: str, info: ValidationInfo) -> str:
    """In a lab without axes, braces are the delegate's own text."""
    if axes := context_of(info).axes:
        refuse_unknown_placeholders(text, ["{bundle}"], axes)
    return text


Delegate = Annotated[BundleMember, AfterValidator(_delegate)]
DelegateOptions = Annotated[
    dict[
        Annotated[str, AfterValidator(_option_name)],
        Annotated[Name, AfterValidator(option_value), AfterValidator(_known_placeholders)],
    ],
    BLANK_IS_EMPTY,
]
