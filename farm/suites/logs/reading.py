"""Splitting a log into the processes that wrote it, each with the reader for its format."""

import re
from collections.abc import Iterable, Iterator

from farm.suites.logs.doctest_console import DoctestConsole
from farm.suites.logs.doctest_xml import DoctestXml
from farm.suites.logs.gtest_console import GoogleTestConsole
from farm.suites.logs.runs import LoggedRun, LooseLines, Reader

_READERS: tuple[type[Reader], ...] = (DoctestConsole, DoctestXml, GoogleTestConsole)
_COMMAND = re.compile(r" [\"']?--?[a-z][a-z_-]*=")


def read_runs(lines: Iterable[str]) -> Iterator[LoggedRun]:
    reader: Reader | None = None
    reading = False
    between, command = LooseLines(), ""
    for line in lines:
        for kind in _READERS:
            if kind.starts(line) or (not reading and kind.recognises(line)):
                if reader:
                    yield reader.finish(between)
                reader, reading = kind(between, command), True
                between, command = LooseLines(), ""
                break
        if _COMMAND.search(line):
            command = line
        if reader and reading:
            reading = reader.feed(line)
        else:
            between.add(line)
    if reader:
        yield reader.finish(between)
