"""A stack as lines of text, for every format."""

from collections.abc import Iterator
from pathlib import PurePosixPath

from farm.analysis.frames import Stretch, name_of, site_index, stretches_of
from farm.analysis.stack_blame import is_in_driver
from farm.core.results import Result
from farm.core.stacks import Frame, Stack, stack_of, why_no_stack
from farm.core.words import plural
from farm.reports.text import one_line, shortened

_LINES_SHOWN = 40
_LONGEST_NAME = 120
_PATH_PARTS_SHOWN = 3


def stack_lines(stack: Stack, limit: int = _LINES_SHOWN) -> list[str]:
    """An arrow marks the site, which is shown however low the limit is."""
    site = site_index(stack)
    lines = list(_numbered_lines(stack, site))
    if len(lines) <= limit + 1:
        return [line for _, line in lines]
    at_site = next((n for n, (number, _) in enumerate(lines) if number == site), 0)
    first = at_site - 1 if at_site > limit // 2 else 0
    shown = [line for _, line in lines[first : first + limit]]
    if first:
        shown.insert(0, f"  ... {plural(lines[first][0], 'inner frame')}")
    if rest := lines[first + limit :]:
        shown.append(f"  ... {plural(len(stack) - rest[0][0], 'more frame')}")
    return shown


def stack_or_reason(result: Result) -> list[str]:
    """To follow a failure's output. Empty where no stack was asked for."""
    if stack := stack_of(result.details):
        return ["Stack:", *stack_lines(stack)]
    return [sentence] if (sentence := no_stack_sentence(result)) else []


def site_note(site: str) -> str:
    """Such as " in armnn::Layer::GetName", to follow a cause. Empty where there is no site."""
    return f" in {shortened(site, _LONGEST_NAME)}" if site else ""


def no_stack_sentence(result: Result) -> str:
    reason = why_no_stack(result.details)
    return f"No stack: {reason.removesuffix('.')}." if reason else ""


def _numbered_lines(stack: Stack, site: int | None) -> Iterator[tuple[int, str]]:
    """Each with the number of the first frame that it stands for."""
    for stretch in stretches_of(stack):
        for number, frame in enumerate(stretch.frames, stretch.start):
            yield number, f"{'>' if number == site else ' '} #{number:<2} {_in_words(frame)}"
        if stretch.times > 1:
            yield stretch.start + len(stretch.frames), f"  ... {_repeats(stretch)}"


def _repeats(stretch: Stretch) -> str:
    length, more = len(stretch.frames), stretch.times - 1
    if not any(frame.function for frame in stretch.frames):
        return f"{length * more} more frames with no name"
    return f"{'that frame' if length == 1 else f'those {length} frames'} {more} more times"


def _in_words(frame: Frame) -> str:
    words = shortened(name_of(frame), _LONGEST_NAME) or "??"
    if frame.file:
        path = PurePosixPath(*PurePosixPath(frame.file).parts[-_PATH_PARTS_SHOWN:])
        words += f" at {path}:{frame.line}" if frame.line else f" at {path}"
    if frame.library:
        words += f" ({frame.library}{', the GPU driver' if is_in_driver(frame) else ''})"
    return one_line(words)
