"""The place where a case crashed or hung, by which failures are told apart."""

from pathlib import PurePosixPath

from farm.analysis.frames import is_helper, name_of, site_index
from farm.analysis.stack_blame import is_test_body
from farm.core.results import Result
from farm.core.stacks import stack_of


def site_of(result: Result) -> str:
    """Such as "armnn::Layer::GetName". Empty without a stack, or with one that shows no place.

    It has no line, address or library version, since those differ from build to build.
    """
    stack = stack_of(result.details)
    if (index := site_index(stack)) is None:
        return ""
    frame = stack[index]
    name = name_of(frame)
    if is_test_body(frame):  # doctest numbers them anew in each file and each build.
        return f"the body of {result.case.name}"
    if name == "operator()" and frame.file:
        return f"a lambda of {PurePosixPath(frame.file).name}"
    if name:
        return name
    library = "".join((frame.library or "").partition(".so")[:2])
    callers = (each for each in stack[index:] if each.function and not is_helper(each))
    caller = next(callers, None)
    return f"{library} under {name_of(caller)}" if caller and not is_test_body(caller) else library
