"""Making small bundles, and reading folders back for comparison."""

import os
import stat
from collections.abc import Mapping
from pathlib import Path

ODD_NAMES = [
    "two words",
    " leading and trailing ",
    "it's",
    'say "hi"',
    "$(touch ran)",
    "`touch ran`",
    "-rf",
    "*",
    "{}",
    "a;b",
    "a -> b",
    "back\\slash\\n",
    "%n%s",
    "tab\tand\rreturn",
    "naïve 模型",
    os.fsdecode(b"latin-\xe9-\x81\x88\xff"),
    "long" * 60,
]


def write_tree(root: Path, tree: Mapping[str, str]) -> Path:
    """A value is a file's text, `#!...` for a program, or `-> target`. `name/` is a folder."""
    root.mkdir(parents=True, exist_ok=True)
    for name, text in tree.items():
        path = root / name
        path.parent.mkdir(parents=True, exist_ok=True)
        if name.endswith("/"):
            path.mkdir(exist_ok=True)
        elif text.startswith("-> "):
            path.symlink_to(text.removeprefix("-> "))
        else:
            path.write_text(text, errors="surrogateescape")
            path.chmod(0o755 if text.startswith("#!") else 0o644)
    return root


def arm_build(root: Path, version: str = "2.7") -> Path:
    """Laid out as Arm's build tool leaves it. Only the test binary differs between versions."""
    return write_tree(
        root,
        {
            "libarmnn.so": "-> libarmnn.so.33",
            "libarmnn.so.33": "-> libarmnn.so.33.0",
            "libarmnn.so.33.0": "armnn" * 1000,
            "UnitTests": "#!unit tests",
            "delegate/libarmnnDelegate.so": "delegate",
            "delegate/DelegateUnitTests": f"#!tests for {version}",
            "data/empty/": "",
            "data/nothing.txt": "",
        },
    )


def snapshot(root: Path) -> dict[str, object]:
    """All that a deployment must preserve."""

    def describe(path: Path) -> object:
        if path.is_symlink():
            return path.readlink()
        return oct(stat.S_IMODE(path.stat().st_mode)), path.is_dir() or path.read_bytes()

    paths = (Path(top, name) for top, dirs, files in os.walk(root) for name in dirs + files)
    return {str(path.relative_to(root)): describe(path) for path in paths}
