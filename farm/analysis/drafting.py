"""Entries for known.yaml that excuse a run's unexpected failures, and as little else as can be."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from itertools import product

from msgspec.structs import replace

from farm.analysis.causes import Causes
from farm.analysis.groups import Group, group_failures
from farm.analysis.variants import alike
from farm.core.cells import Case, Cell, Kind, Variant
from farm.core.criteria import Expectation
from farm.core.results import Outcome, Result
from farm.core.runs import Run

# A glob has no escape for `*`, and YAML has no use for a control character.
_NOT_LITERAL = re.compile(r"[*\x00-\x1f\x7f-\x9f\ud800-\udfff]|^\s|\s$")


def draft_expectations(run: Run) -> Iterator[Expectation]:
    failures = [result for result in run.results if result.is_unexpected_failure]
    for group in group_failures(failures, Causes(run.criteria.causes)):
        by_kind: defaultdict[tuple[Outcome, Kind], list[Result]] = defaultdict(list)
        for result in group.results:
            by_kind[result.outcome, result.case.kind].append(result)
        for (outcome, kind), results in by_kind.items():
            cause = results[0].cause
            entry = Expectation(
                _reason(group),
                kind=() if kind is Kind.TEST else (kind.value,),
                outcomes=(outcome,),
                causes=(cause,) if cause else (),
            )
            yield from _placed(entry, results)


def _reason(group: Group) -> str:
    return (group.cause and (group.cause.explanation or group.cause.id)) or group.message


def _placed(entry: Expectation, results: Sequence[Result]) -> Iterator[Expectation]:
    """Cases share an entry where they are in one suite and failed in the same cells."""
    cells: defaultdict[Case, list[Cell]] = defaultdict(list)
    for result in results:
        cells[result.case].append(result.cell)
    names: defaultdict[tuple[str, tuple[Cell, ...]], list[str]] = defaultdict(list)
    for case, where in cells.items():
        names[case.suite, tuple(where)].append(case.name)
    for (suite, its_cells), its_names in names.items():
        for variants, block in alike(_blocks_by_variant(its_cells)):
            yield replace(
                entry,
                target=_globs(cell.target for cell in block),
                tflite=_globs(cell.tflite for cell in block),
                backend=_globs(cell.backend for cell in block),
                suite=_globs([suite] if suite else []),
                name=_globs(its_names),
                axes=tuple(f"{axis}={value}" for axis, values in variants for value in values),
            )


def _blocks_by_variant(cells: Sequence[Cell]) -> Iterator[tuple[Variant, tuple[Cell, ...]]]:
    """The blocks' cells have no variant, so that equal blocks of several variants can be joined."""
    by_variant: defaultdict[Variant, list[Cell]] = defaultdict(list)
    for cell in cells:
        by_variant[cell.variant].append(replace(cell, variant=()))
    for variant, its_cells in by_variant.items():
        yield from ((variant, tuple(block)) for block in _blocks(its_cells))


def _blocks(cells: Sequence[Cell]) -> list[Sequence[Cell]]:
    """Lists of targets, versions and backends name every combination, so all must have failed."""
    axes = zip(*(cell.names.values() for cell in cells), strict=True)
    if len(list(product(*map(set, axes)))) == len(set(cells)):
        return [cells]
    rows: defaultdict[tuple[str, str], list[Cell]] = defaultdict(list)
    for cell in cells:
        rows[cell.target, cell.backend].append(cell)
    return list(rows.values())


def _globs(names: Iterable[str]) -> tuple[str, ...]:
    return tuple(dict.fromkeys(_NOT_LITERAL.sub("?", name) or "*" for name in names))
