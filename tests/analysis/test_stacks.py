"""Grouping and blaming crashes by their stacks."""

import pytest
from msgspec.structs import replace

from farm.analysis.causes import Causes
from farm.analysis.diagnosis import diagnose
from farm.analysis.frames import short_name
from farm.analysis.groups import group_failures, with_likely
from farm.core.criteria import NO_CRITERIA, Expectation
from farm.core.results import Blame, Flag, Outcome
from farm.core.stacks import Frame
from farm.store.columns import DAMAGE, load_details
from tests.builders import CELL
from tests.stacks import ABORT, BINARY, BODY, DELEGATE, INVOKE, a_crash, in_delegate

PYTHON = Frame("_PyEval_EvalFrameDefault", library="python3.11")


@pytest.mark.parametrize(
    ("function", "short"),
    [
        ("std::vector<int, std::allocator<int> > a::f<int>(unsigned long) const", "a::f"),
        ("a::(anonymous namespace)::f[abi:cxx11](int) [clone .cold]", "a::f"),
        ("std::__ndk1::vector<int>::operator[](unsigned int)", "std::vector::operator[]"),
        ("a::B::operator()(int) const &", "a::B::operator()"),
        ("a::B::operator->() const", "a::B::operator->"),
        ("a::operator<< <int>(a::B&)", "a::operator<<"),
        ("operator new(unsigned long)", "operator new"),
        ("prepare.constprop.0", "prepare"),
        ("<signal handler called>", "<signal handler called>"),
    ],
)
def test_a_name_loses_what_differs_between_builds(function, short):
    assert short_name(function) == short


def in_binary(function, file=None):
    return Frame(function, file, library=BINARY)


BLAMES = {
    "the delegate": ([in_delegate("f"), INVOKE, BODY], Blame.DELEGATE),
    "a stripped delegate": ([Frame(library=DELEGATE), INVOKE], Blame.DELEGATE),
    "through libc": ([*ABORT, in_delegate("f"), INVOKE], Blame.DELEGATE),
    "a call through null": ([Frame(), in_delegate("f"), INVOKE], Blame.DELEGATE),
    "a standard header": ([in_binary("std::vector<int>::at"), in_delegate("f")], Blame.DELEGATE),
    "TFLite's accessor": (
        [replace(INVOKE, function="TfLiteIntArrayCopy"), in_delegate("f")],
        Blame.DELEGATE,
    ),
    "under a handler": (
        [*ABORT, in_binary("handle"), Frame("<signal handler called>"), in_delegate("f")],
        Blame.DELEGATE,
    ),
    "a handler that crashes by itself": (
        [in_binary("tick", "test/Timer.cpp"), Frame("<signal handler called>"), in_delegate("f")],
        Blame.TEST,
    ),
    "the delegate by its soname": ([Frame("f", library=f"{DELEGATE}.1.2"), BODY], Blame.DELEGATE),
    "TFLite": ([INVOKE, BODY], Blame.TFLITE),
    "TFLite in the binary": ([replace(INVOKE, library=BINARY), BODY], Blame.TFLITE),
    "TFLite in the delegate": ([replace(INVOKE, library=DELEGATE), BODY], Blame.TFLITE),
    "Arm NN in the binary": ([in_binary("armnnDelegate::VisitAdd"), BODY], Blame.DELEGATE),
    "the driver": ([Frame(library="libmali.so.0"), in_delegate("f")], Blame.DEVICE),
    "the test": ([*ABORT, BODY], Blame.TEST),
    "its helper": ([in_binary("armnnDelegate::Compare", "test/Utils.cpp"), BODY], Blame.TEST),
    "its own function": ([in_binary("fill"), BODY], Blame.TEST),
    "what TFLite called in the binary": ([in_binary("Eval"), INVOKE, BODY], None),
    "another file in the binary": ([in_binary("create", "src/plugin.cc"), BODY], None),
    "a stripped binary": ([Frame(library=BINARY)] * 2, None),
    "called by a stripped binary": (
        [in_delegate("f"), *[Frame(library=BINARY)] * 25],
        Blame.DELEGATE,
    ),
    "Python": ([PYTHON, INVOKE], None),
    "an unknown library": ([Frame("f", library="libz.so.1"), in_delegate("f")], None),
    "only libc": (ABORT, None),
    "a gap": ([*ABORT, Frame(), INVOKE], None),
    "the allocator": ([*ABORT, Frame("malloc", library="libc.so.6"), INVOKE], None),
    "an inlined callback": (
        [in_delegate("std::_Function_handler<void ()>::_M_invoke"), INVOKE],
        None,
    ),
    "an overflow": ([INVOKE, *[in_delegate("f"), in_delegate("g")] * 15], Blame.DELEGATE),
    "an overflow of two parties": ([in_delegate("f"), INVOKE] * 15, None),
}


@pytest.mark.parametrize("situation", BLAMES)
def test_a_stack_blames_only_where_it_is_clear(situation):
    frames, blame = BLAMES[situation]
    assert a_crash("A", frames).blame is blame


def test_a_stack_overrules_no_other_blame_and_a_hang_gets_none():
    assert a_crash("A", [in_delegate("f")], signal="SIGILL").blame is Blame.BUNDLE
    assert a_crash("A", [in_delegate("f")], outcome=Outcome.TIMEOUT).blame is None
    assert a_crash("A", [*ABORT, INVOKE], output="corrupted size vs. prev_size").blame is None


def test_a_stack_leaves_the_cause_that_diffs_and_known_failures_go_by():
    crash = a_crash("A", [in_delegate("f")])
    assert crash.cause == a_crash("A").cause == "segfault"
    criteria = replace(NO_CRITERIA, expectations=(Expectation("old", causes=("segfault",)),))
    assert Flag.EXPECTED in diagnose(replace(crash, cause=None, blame=None), criteria).flags


def findings(*results):
    groups = with_likely(group_failures(results, Causes()))
    return [(each.site, len(each.results), len(each.likely)) for each in groups]


def test_one_function_is_one_finding_on_every_platform():
    spellings = ["a::f(unsigned long)", "a::f(unsigned int)", "a::f", "void a::f<float>(int)"]
    crashes = [
        a_crash(
            f"C{n}", [in_delegate(spellings[n % 4], n)], cell=replace(CELL, tflite=f"2.{n % 3}")
        )
        for n in range(56)
    ]
    assert findings(*crashes, a_crash("D", [in_delegate("a::g")])) == [
        ("a::f", 56, 0),
        ("a::g", 1, 0),
    ]


def test_an_overflow_is_one_finding_wherever_it_ends():
    f, g = in_delegate("f"), in_delegate("g")
    stacks = ([f, g] * 15, [g, f] * 15, [in_delegate("leaf"), *[g, f] * 15])
    assert findings(*(a_crash("A", each) for each in stacks)) == [("f", 3, 0)]


def test_crashes_with_no_stack_stand_beside_the_only_site():
    others = [a_crash(f"C{n}") for n in range(51)]
    abort = a_crash("E", signal="SIGABRT")
    assert findings(a_crash("A", [in_delegate("f")]), *others, abort) == [("f", 1, 51), ("", 1, 0)]
    assert {each.blame for each in others} == {None}


def test_between_two_sites_only_the_same_case_decides():
    elsewhere = replace(CELL, tflite="2.99")
    assert findings(
        a_crash("A", [in_delegate("f")]),
        a_crash("B", [in_delegate("g")]),
        a_crash("B", cell=elsewhere),
        a_crash("C"),
    ) == [("g", 1, 1), ("f", 1, 0), ("", 1, 0)]


@pytest.mark.parametrize("stored", ['{"backtrace": [{"line": "x"}]}', '{"no_backtrace": 1}'])
def test_a_damaged_stack_is_noticed_on_loading(stored):
    with pytest.raises(DAMAGE):
        load_details(stored)
