"""Numbers in a text file, as Arm NN's ExecuteNetwork, NumPy and spreadsheets write them."""

import math
import re
from pathlib import Path

import numpy as np

from farm.models.execution import Array
from farm.models.tensors import Shape

MAX_TEXT_BYTES = 64 << 20

# Only before a space: `#N/A` is a spreadsheet's missing value.
_COMMENT = re.compile(r"#([ \t].*)?$", re.MULTILINE)
_WORD = re.compile(r'"[^"]*"|[^\s,:]+')
_WORD_BETWEEN_SEMICOLONS = re.compile(r"[^\s;]+")
_EMPTY_CELL = re.compile(r"^(?=.*\d)(.*?[,;])??[ \t]*[,;]", re.MULTILINE)


def read_text(file: Path, size: int, name: str, dtype: str, pattern: Shape) -> Array:
    """Flat, and of a wide type. An output's file may start with the tensor's `name`."""
    if size > MAX_TEXT_BYTES:
        raise ValueError(f"is more than {MAX_TEXT_BYTES >> 20} MiB of text. Save it as .npy.")
    try:
        text = _COMMENT.sub("", file.read_text(encoding="utf-8-sig").removeprefix(f"{name}:"))
    except UnicodeDecodeError:
        raise ValueError("is not UTF-8 text. Save it so, or correct its `format`.") from None
    whole = np.dtype(dtype).kind in "biu"
    words = _WORD_BETWEEN_SEMICOLONS if ";" in text else _WORD
    numbers = [
        _number(word, line_number, whole)
        for line_number, line in enumerate(text.split("\n"), 1)
        for word in words.findall(line)
    ]
    if -1 in pattern or len(numbers) != math.prod(pattern):
        _refuse_doubts(text, whole)
    if not whole or any(isinstance(number, float) for number in numbers):
        return np.array(numbers, float)
    try:
        return np.array(numbers, np.uint64 if dtype == "uint64" else np.int64)
    except OverflowError:
        raise ValueError(f"holds a number that {dtype} cannot. Correct it.") from None


def _refuse_doubts(text: str, whole: bool) -> None:
    """For a file whose count of values does not confirm that it was read as it was meant."""
    if gap := _EMPTY_CELL.search(text):
        line = text.count("\n", 0, gap.start()) + 1
        raise ValueError(f"line {line}: a value is missing between separators. Fill it in.")
    if not whole and "." not in text and re.search(r"\d,\d", text):
        raise ValueError(
            "its commas could be decimal marks. Write decimals with `.`, "
            "or give a `shape` that takes exactly its values."
        )


def _number(word: str, line: int, whole: bool) -> float:
    """An int where one is wanted and written, also as `3.0`."""
    word = word.strip('"').replace("\N{MINUS SIGN}", "-")
    try:
        number = float(word)
    except ValueError:
        raise ValueError(
            f"line {line}: {word[:30]!r} is not a number. "
            "Write only numbers such as -0.5, with spaces or commas between them."
        ) from None
    if whole and number.is_integer():
        return int(word) if word.lstrip("+-").isdigit() else int(number)
    return number
