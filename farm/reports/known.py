"""Entries of known.yaml, written out."""

from collections.abc import Iterable, Mapping, Sequence

import yaml

from farm.core.criteria import Expectation
from farm.core.selection import globs_by_axis
from farm.reports.ci_commands import inert
from farm.reports.text import one_line

_WHEN = ("target", "tflite", "backend", "kind", "suite", "name")


class _Dumper(yaml.SafeDumper):
    def choose_scalar_style(self) -> str:
        """Only between double quotes does YAML undo the escapes of `inert`."""
        text = getattr(self.event, "value", "")
        usual: str = super().choose_scalar_style()
        return '"' if "##" in text or "::" in text else usual


def as_yaml(expectations: Iterable[Expectation]) -> str:
    """List items, so the text can follow that of another file."""
    items = (
        yaml.dump(
            [_entry(each)], Dumper=_Dumper, sort_keys=False, default_flow_style=None, width=100
        )
        for each in expectations
    )
    return inert("".join(items))


def _entry(expectation: Expectation) -> dict[str, object]:
    when = {key: getattr(expectation, key) for key in _WHEN}
    return {
        "when": _written(when | globs_by_axis(expectation.axes)),
        **_written({"outcome": expectation.outcomes, "cause": expectation.causes}),
        "reason": one_line(expectation.reason),
    }


def _written(lists: Mapping[str, Sequence[str]]) -> dict[str, object]:
    return {
        key: str(items[0]) if len(items) == 1 else [*map(str, items)]
        for key, items in lists.items()
        if items
    }
