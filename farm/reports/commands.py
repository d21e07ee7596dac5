"""The commands that farm prints, written so that they work when pasted in the current folder."""

import os
import re
import shlex
import sys
from collections.abc import Iterable, Sequence
from functools import lru_cache
from pathlib import Path

from msgspec import Struct
from msgspec.structs import replace

from farm.config.paths import USUAL_CONFIGS, absolute, usual_state
from farm.core.cells import Case, Cell, Kind, spelled
from farm.core.results import Problem, Result
from farm.core.runs import Run
from farm.core.selection import escaped
from farm.reports.ci_commands import INSIDE_A_LINE
from farm.reports.text import COMMAND_IN_PROSE, one_line

Option = str | tuple[str, str | Path]
"""A flag such as "--force", or a name with its value, such as ("target", "rpi4")."""

_NEED_NO_LAB = ("check", "completion", "demo", "init", "schema")
_NEED_NO_STATE = ("explain", "targets")
_TAKE_A_BUNDLE = ("run", "repro", "exec", "shell")
_TAKE_A_SERVER = ("run", "runs", "report", "diff", "history", "expect", "devices")
_NAMES_A_PLACE = re.compile(r" --(?:config|state|bundle|server)\b")
# An option's ends are stripped, and a CI job would obey the rest.
_NEEDS_WILDCARD = re.compile(rf"\A\s|\s\Z|{INSIDE_A_LINE.pattern}")


class Commands(Struct, frozen=True):
    """Writes commands for one lab. Each text is a whole option, or empty where none is needed."""

    config: str = ""
    state: str = ""
    bundle: str = ""
    server: str = ""
    names_device: bool = False
    """Whether a rerun keeps to the device that failed, as after a run with --device."""

    @property
    def where(self) -> str:
        """To follow a command that needs the device, and cannot go through a server."""
        return " (on a host that reaches the device)" if self.server.startswith("--server") else ""

    def line(
        self,
        name: str,
        *options: Option,
        arguments: Sequence[str | Path] = (),
        program: Sequence[str] = (),
    ) -> str:
        """`farm NAME ARGUMENTS OPTIONS -- PROGRAM`. Give a name that is a glob to `exact_glob`."""
        own = [*map(_option, options)]
        first, last = [*map(quoted, arguments)], [*map(quoted, program)]
        if any(str(each).startswith("-") for each in arguments if isinstance(each, str)):
            first, last = [], [*first, *last]
        words = ["farm", name, *first, *own, *self._places(name, " ".join(own))]
        return " ".join([*words, "--", *last] if last else words)

    def rerun(self, result: Result) -> str:
        options = [*cell_options(result.cell), *case_options(result.case)]
        failed_on = [each.device for each in result.attempts if each.outcome.is_failure]
        if self.names_device and failed_on:
            options.append(("device", exact_glob(failed_on[0])))
        return self.line("run", *options)

    def repro(self, result: Result) -> str:
        name = result.case.name
        options = [*cell_options(result.cell), ("output", repro_folder(name))]
        return self.line("repro", *options, arguments=[exact_glob(name)])

    def completed(self, text: str, results: Iterable[Result] = ()) -> str:
        """Prose in which each `farm ...` can be pasted. `results` are those that it is about."""

        def complete(found: re.Match[str]) -> str:
            name, rest = found[1], found[2] or ""
            if name == "repro" and not rest:
                model = next((each for each in results if each.case.kind is Kind.MODEL), None)
                return f"`{self.repro(model) if model else 'farm repro MODEL'}`{self.where}"
            places = [] if _NAMES_A_PLACE.search(rest) else self._places(name, rest)
            return f"`{' '.join(['farm', name + rest, *places])}`"

        return COMMAND_IN_PROSE.sub(complete, text)

    def in_problem(self, problem: Problem) -> Problem:
        return replace(problem, message=self.completed(problem.message))

    def in_result(self, result: Result) -> Result:
        """A test's output is its own. That of a model, or of a case that did not run, is farm's."""
        is_ours = result.case.kind is Kind.MODEL or not result.outcome.is_verdict
        if not is_ours or "`farm " not in result.output:
            return result
        return replace(result, output=self.completed(result.output, [result]))

    def _places(self, name: str, options: str) -> list[str]:
        if name in _NEED_NO_LAB:
            return []
        takes_bundle = name in _TAKE_A_BUNDLE and not options.lstrip().startswith("--resume")
        state = "" if name in _NEED_NO_STATE else self.state
        server = self.server if name in _TAKE_A_SERVER else ""
        return list(filter(None, [self.config, state, server, self.bundle if takes_bundle else ""]))


def commands_for(
    config: Path | None, state: Path | None, bundle: Path | None = None, server: str | None = None
) -> Commands:
    """An option is left out only if farm finds the place both with its variable and without.

    The variable may have been set for one command, or in a CI job that the reader is not in.
    """
    usual = next(filter(os.path.lexists, USUAL_CONFIGS), None)
    lab = config or usual
    no_server = "--no-server" if os.environ.get("FARM_SERVER") else ""
    return Commands(
        _unless_found("config", config, usual),
        _unless_found("state", state, usual_state(lab) if lab else Path(".farm")),
        _option(("bundle", bundle)) if bundle else "",
        _option(("server", server)) if server else no_server,
    )


def commands_of(run: Run) -> Commands:
    bundle = Path(*run.criteria.bundle_path) if run.criteria.bundle_path else None
    commands = commands_for(run.config_file, run.state_dir, bundle, run.server)
    return replace(commands, names_device=bool(run.selection.devices))


def with_whole_commands(run: Run) -> Run:
    """Messages are stored with bare commands, since the options depend on where they are read."""
    commands = commands_of(run)
    return replace(
        run,
        problems=tuple(map(commands.in_problem, run.problems)),
        incidents=tuple(map(commands.in_problem, run.incidents)),
        cells=[
            replace(record, results=tuple(map(commands.in_result, record.results)))
            for record in run.cells
        ],
    )


def cell_options(cell: Cell) -> list[Option]:
    names = [*cell.names.items(), *(("axis", each) for each in spelled(cell.variant))]
    return [(option, exact_glob(name)) for option, name in names]


def case_options(case: Case) -> list[Option]:
    if case.kind is Kind.MODEL:
        return [("model", exact_glob(case.name))]
    if case.kind is Kind.PROCESS:  # No one case is at fault, so it takes them all.
        return [("case", "*")]
    suite: list[Option] = [("suite", exact_glob(case.suite))] if case.suite else []
    return [*suite, ("case", exact_glob(case.name))]


@lru_cache(maxsize=8192)  # A report names the same cells and cases over and over.
def exact_glob(name: str) -> str:
    """It selects this name. A character that cannot be typed becomes a `?`."""
    glob = _NEEDS_WILDCARD.sub("\0", escaped(name))
    return "".join(each if each.isprintable() else "?" for each in glob) or "*"


def repro_folder(model: str) -> Path:
    """One that is not there yet."""
    plain = re.sub(r"[^\w.-]+", "-", model, flags=re.ASCII).strip("-").removeprefix("repro-")
    name = stem = f"repro-{plain[:60]}"
    number = 1
    while os.path.lexists(name):
        number += 1
        name = f"{stem}-{number}"
    return Path(name)


def quoted(word: str | Path) -> str:
    """For a POSIX shell. What a report would not show as it stands is left to printf."""
    if isinstance(word, Path):
        return _quoted_path(word)
    is_shown = word.isprintable() and one_line(word, sys.stdout.encoding or "utf-8") == word
    return shlex.quote(word) if is_shown and not INSIDE_A_LINE.search(word) else _printed(word)


def _printed(word: str) -> str:
    pieces = (bytes([byte]) for byte in os.fsencode(word))
    text = (each.decode() if re.match(rb"[\w./]", each) else f"\\{each[0]:03o}" for each in pieces)
    return f"\"$(printf '{''.join(text)}')\""


def _quoted_path(path: Path) -> str:
    text = _from_here(path)
    home, text = ("~/", text[2:]) if text.startswith("~/") else ("", text)
    # In prose, a backtick would end the command and spaces would be joined.
    return home + (_printed(text) if "`" in text or "  " in text else quoted(text))


def _from_here(path: Path) -> str:
    """Reports are passed around, so it tells as little of this machine's folders as will do."""
    here, home = Path.cwd(), Path(os.path.realpath(os.path.expanduser("~")))  # noqa: PTH111
    path = here / path
    if not path.is_relative_to(here):
        path = absolute(path)
    if path.is_relative_to(here):
        text = str(path.relative_to(here))
        # Written in full, it cannot be taken for an option, a home folder or standard input.
        return str(path) if text.startswith("~") or text == "-" else re.sub(r"\A-", "./-", text)
    shared = Path(os.path.commonpath([here, path]))
    if home.name and path.is_relative_to(home) and home.is_relative_to(shared):
        return f"~/{path.relative_to(home)}"
    return os.path.relpath(path) if shared.name else str(path)


def _option(option: Option) -> str:
    if isinstance(option, str):
        return option
    name, value = option
    joint = "=" if isinstance(value, str) and value.startswith("-") else " "
    return f"{'-o' if name == 'output' else f'--{name}'}{joint}{quoted(value)}"


def _unless_found(name: str, wanted: Path | None, usual: Path | None) -> str:
    if wanted is None:
        return ""
    variable = os.environ.get(f"FARM_{name.upper()}")
    found = [usual, Path(variable) if variable else usual]
    is_found = all(each and absolute(each) == absolute(wanted) for each in found)
    return "" if is_found else _option((name, wanted))
