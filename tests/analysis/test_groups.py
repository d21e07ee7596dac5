from farm.analysis.causes import Causes
from farm.analysis.groups import group_failures
from farm.core.results import Flag, Outcome
from tests.builders import a_result


def failure(name, output="", **fields):
    return a_result(name, Outcome.FAILED, output=output, **fields)


def shape(*results):
    return [
        (group.cause and group.cause.id, group.message, len(group.results), group.known)
        for group in group_failures(results, Causes())
    ]


def test_unknown_failures_are_alike_but_for_their_numbers_and_addresses():
    assert shape(
        failure("A", "noise\na.cpp:1: ERROR: int8 buffer 0x7f3a has -12 of 1.5e3 bytes\nmore"),
        failure("B", "b.cpp:99: ERROR: int8 buffer 0xdead has 4 of 8 bytes"),
        failure("C", "c.cpp:5: ERROR: int16 buffer 0x1 has 4 of 8 bytes"),
        failure("D", "last words\nWARNING: linker: unused DT entry"),
        a_result("E"),
    ) == [
        (None, "int8 buffer N has N of N bytes", 2, False),
        (None, "int16 buffer 0x1 has 4 of 8 bytes", 1, False),
        (None, "last words", 1, False),
    ]


def test_known_failures_stand_apart_and_last_however_many():
    known = [failure(name, cause="hang", flags=(Flag.EXPECTED,)) for name in "ABC"]
    assert shape(*known, failure("D", cause="hang"), failure("E", cause="from-a-later-farm")) == [
        ("hang", "", 1, False),
        ("from-a-later-farm", "", 1, False),
        ("hang", "", 3, True),
    ]
