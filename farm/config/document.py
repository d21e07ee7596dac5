"""One YAML file, and places in it that an error can point at."""

import re
from pathlib import Path

import yaml
from msgspec import Struct
from msgspec.structs import replace
from yaml.reader import ReaderError

from farm.config.nodes import MAX_DEPTH, Composer, Node
from farm.core.errors import ConfigError

MAX_BYTES = 1024 * 1024

LOADER = yaml.CBaseLoader if yaml.__with_libyaml__ else yaml.BaseLoader

# What a line that YAML rejects looks like, and what its writer has to do.
_SYNTAX_REMEDIES = (
    (rb"^ *\t", "Indent with spaces, not tabs."),
    (rb"\xc2\xa0", "Replace this line's no-break space with a plain one."),
    (rb"^```", "Remove the Markdown fence."),
    (rb"[\[{]{%d}" % MAX_DEPTH, f"Nest at most {MAX_DEPTH} levels deep."),
    (rb"[\s\[,]\*", "Quote a glob that starts with `*`."),
    (rb"\{\w+\}", "Quote a value that holds a {placeholder}."),
    (rb"", "Check the indentation, brackets and quotes, and that a space follows each key's `:`."),
)

Step = str | int


class Place(Struct, frozen=True):
    """A path of keys into a file. `place / "targets" / "rpi4"` goes further in."""

    file: Path
    node: Node
    name: str = ""

    def __truediv__(self, step: Step) -> "Place":
        """Stays put where the file lacks the step, as for one value that stands for a list."""
        match self.node.value, step:
            case dict(entries), str(key) if key in entries:
                label = key if key.isprintable() else repr(key)
                return Place(self.file, entries[key], f"{self.name}.{label}".removeprefix("."))
            case list(items), int(index) if index < len(items):
                return Place(self.file, items[index], f"{self.name}[{index}]")
            case list(items), str(position) if position.isdecimal():
                return self / int(position) if int(position) < len(items) else self
        return self

    def __str__(self) -> str:
        return f"{self.file}:{self.node.line}"

    def error(self, message: str, line_of: Step | None = None) -> ConfigError:
        """An error about this place. `line_of` takes the line from one of its keys or items."""
        line = (self if line_of is None else self / line_of).node.line
        return ConfigError(f"{self.name}: {message}" if self.name else message, self.file, line)


def open_document(file: Path, *, may_be_empty: bool = False) -> Place:
    """The top of a YAML file, without the `x-` keys that only hold anchors."""
    documents = [node for node in _parse(_read(file), file) if node.value != ""]
    if not documents:
        if may_be_empty:
            return Place(file, Node({}, 1))
        raise ConfigError("the file is empty. Write its settings, or remove it.", file, 1)
    root, *others = documents
    if others:
        message = "a second YAML document starts here. Remove the `---` before it."
        raise ConfigError(message, file, others[0].line)
    if isinstance(root.value, dict):
        kept = {key: node for key, node in root.value.items() if not key.startswith("x-")}
        root = replace(root, value=kept)
    return Place(file, root)


def _read(file: Path) -> bytes:
    try:
        with file.open("rb") as stream:
            data = stream.read(MAX_BYTES + 1)
    except IsADirectoryError:
        raise ConfigError("this is a folder. Name a YAML file in it.", file) from None
    except OSError as error:
        message = f"cannot be read: {error.strerror}. Check the path and its permissions."
        raise ConfigError(message, file) from None
    if len(data) > MAX_BYTES:
        raise ConfigError(f"the file is larger than {MAX_BYTES >> 20} MiB. Split it.", file)
    return data


def _parse(data: bytes, file: Path) -> list[Node]:
    try:
        return list(Composer(yaml.parse(data, LOADER), file).documents())
    except ReaderError as error:
        message = f"not text: {error.reason}. Save it as UTF-8, without control characters."
        raise ConfigError(message, file, data.count(b"\n", 0, error.position) + 1) from None
    except yaml.MarkedYAMLError as error:
        raise _syntax_error(error, data.splitlines(), file) from None


def _syntax_error(error: yaml.MarkedYAMLError, lines: list[bytes], file: Path) -> ConfigError:
    """PyYAML's own text is not used whole: it quotes the line, which may hold a secret."""
    # A key without its colon is noticed only on a later line.
    lacks_colon = error.context == "while scanning a simple key"
    mark = error.context_mark if lacks_colon else error.problem_mark
    line = min(mark.line + 1, len(lines)) if mark else 1
    problem = error.problem
    if error.context_mark and error.context_mark.line + 1 < line:
        problem = f"{problem}, {error.context} that starts on line {error.context_mark.line + 1}"
    remedy = next(text for sign, text in _SYNTAX_REMEDIES if re.search(sign, lines[line - 1]))
    return ConfigError(f"not valid YAML: {problem}. {remedy}", file, line)
