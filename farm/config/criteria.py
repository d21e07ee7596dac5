"""The files that say how results are judged: known failures, and the user's own causes."""

import re
from collections.abc import Sequence
from pathlib import Path
from typing import Annotated

from pydantic import AfterValidator

from farm.config.axes import Axes
from farm.config.document import open_document
from farm.config.overrides import When
from farm.config.reading import Section, suggest, validate
from farm.config.values import NOT_EMPTY, Globs, Label, Many, Text, from_text
from farm.core.criteria import Cause, Expectation
from farm.core.results import Blame, Outcome

_EXCUSABLE = [outcome for outcome in Outcome if outcome.is_failure]


def _outcome(text: str) -> Outcome:
    if text.lower() == Outcome.NOT_RUN:
        raise ValueError("nothing excuses `not_run`. To leave cases out, write a `skip` override.")
    if text.lower() not in _EXCUSABLE:
        raise ValueError(f"{text!r} is no way to fail. {suggest(text, _EXCUSABLE)}")
    return Outcome(text.lower())


def _blame(text: str) -> Blame:
    if text.lower() not in list(Blame):
        raise ValueError(f"unknown blame {text!r}. {suggest(text, list(Blame))}")
    return Blame(text.lower())


def _regular_expression(text: str) -> str:
    text = text.strip("\n")  # As a `|` block leaves it.
    try:
        compiled = re.compile(text)
    except (re.error, OverflowError, RecursionError) as error:
        raise ValueError(
            f"not a regular expression: {error}. Put \\ before a plain bracket, `*`, `+` or `?`."
        ) from None
    if compiled.search(""):
        raise ValueError("this matches every output, even an empty one. Make it ask for some text.")
    return text


class CauseSection(Section):
    id: Label
    pattern: Annotated[Many[Annotated[Text, AfterValidator(_regular_expression)]], NOT_EMPTY]
    blame: Annotated[Blame, from_text(_blame)] | None = None
    explanation: Text = ""
    remedy: Text = ""

    @property
    def cause(self) -> Cause:
        return Cause(
            self.id, self.blame, self.explanation.strip(), self.remedy.strip(), self.pattern
        )


class _KnownSection(Section):
    when: When
    reason: Text
    outcome: Annotated[Many[Annotated[Outcome, from_text(_outcome)]], NOT_EMPTY] = ()
    cause: Globs = ()


def read_expectations(file: Path, axes: Axes | None = None) -> tuple[Expectation, ...]:
    top = open_document(file, may_be_empty=True)
    if top.node.value == {}:
        return ()
    entries: Sequence[_KnownSection] = validate(top, list[_KnownSection], axes)
    return tuple(
        Expectation(
            entry.reason.strip(),
            f"{file.name}:{(top / position).node.line}",
            **entry.when.globs,
            outcomes=entry.outcome,
            causes=entry.cause,
        )
        for position, entry in enumerate(entries)
    )
