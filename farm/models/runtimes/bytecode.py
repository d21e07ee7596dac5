"""Compiling a runtime's modules on the host. A slow board would take minutes over them."""

from pathlib import Path

from farm.tools import run_tool

_DEADLINE = 1800
# Neither a time nor the folder's place goes into the result, so equal sources give equal files.
_COMPILE = """
import pathlib, py_compile
for source in sorted(pathlib.Path().rglob("*.py")):
    py_compile.compile(
        str(source),
        cfile=f"{source}c",
        doraise=True,
        invalidation_mode=py_compile.PycInvalidationMode.UNCHECKED_HASH,
    )
"""


def replace_sources_with_bytecode(folder: Path, python: Path) -> None:
    """`python` runs on the host, and has the minor version that will read the bytecode.

    Python loads bytecode that lies in its source's place, and so no more files need sending.
    """
    run_tool(
        [python, "-S", "-B", "-c", _COMPILE],
        purpose="compile a runtime's Python modules",
        cause="no-runtime",
        timeout=_DEADLINE,
        cwd=folder,
        env={"PYTHONHASHSEED": "0"},
    )
    for source in list(folder.rglob("*.py")):
        source.unlink()
