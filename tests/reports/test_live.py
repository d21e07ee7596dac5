from io import StringIO

from msgspec.structs import replace
from rich.console import Console

from farm.core.cells import Case, Kind
from farm.core.events import (
    CaseFinished,
    CaseRemoved,
    CasesPlanned,
    CellListed,
    DeviceBusy,
    ProblemFound,
)
from farm.core.results import EXIT_UNSEEN, Flag, Outcome, Problem
from farm.reports.live import LiveDisplay, progress_display
from tests.builders import CELL, a_case, a_result

EMPTY = replace(CELL, backend="common")
EVENTS = [
    CasesPlanned(CELL, tuple(map(a_case, "abcd"))),
    CellListed(CELL),
    CellListed(EMPTY),
    DeviceBusy("rpi4", "rpi4-a.lab", "[red]b\x1b[2J"),
    DeviceBusy("desktop", "desktop", ""),
    CaseFinished(a_result("a")),
    CaseFinished(a_result("b", Outcome.CRASHED, details={"signal": "SIGSEGV"})),
    ProblemFound(Problem("phone", None, "offline", "It is offline.\nPlug it in.")),
    CaseFinished(a_result("c", Outcome.FAILED, flags=(Flag.EXPECTED,))),
    CaseFinished(a_result("d")),
]


def terminal() -> Console:
    environment = {"TERM": "xterm"}
    return Console(file=StringIO(), force_terminal=True, width=80, height=24, _environ=environment)


def drawn(*events) -> list[str]:
    board = LiveDisplay(terminal(), [CELL, EMPTY])
    for event in events:
        board(event)
    screen = Console(file=StringIO(), width=80, color_system=None)
    screen.print(board)
    return screen.file.getvalue().splitlines()


def test_a_log_gets_failures_problems_and_finished_cells():
    console = Console(file=StringIO(), width=40, force_terminal=False)
    with progress_display(console, [CELL, EMPTY]) as listen:
        for event in EVENTS:
            listen(event)
    assert console.file.getvalue().splitlines() == [
        "FAIL     rpi4 2.7 CpuAcc: Suite / b: crashed with SIGSEGV",
        "PROBLEM  phone: offline: It is offline. Plug it in.",
        "done     rpi4 2.7 CpuAcc: 2 passed, 1 crashed, 1 known to fail",
    ]


def test_a_terminal_gets_the_board_and_its_cursor_back():
    console = terminal()
    with progress_display(console, [CELL, EMPTY]) as listen:
        for event in EVENTS:
            listen(event)
    text = console.file.getvalue()
    assert "Plug it in." in text
    assert "4/4 cases, 2/2 cells" in text
    assert text.rindex("\x1b[?25h") > text.rindex("\x1b[?25l")


def test_the_board_has_a_line_for_each_device():
    *devices, bar, counts = drawn(*EVENTS[:7])
    assert devices == [r"rpi4 rpi4-a.lab  [red]b\x1b[2J", "desktop          idle"]
    assert bar.startswith("[##########..........] 2/4 cases, 1/2 cells")
    assert counts == "1 passed, 1 crashed"


def test_a_replaced_result_counts_once_and_an_unlisted_total_may_grow():
    bar, counts = drawn(CaseFinished(a_result("a", Outcome.FAILED)), CaseFinished(a_result("a")))
    assert "1/1+ cases" in bar
    assert counts == "1 passed"


def test_a_hundred_devices_fit_the_screen_with_the_busy_ones_first():
    lines = drawn(*(DeviceBusy("pi", f"pi{n}", "x" * 99 if n >= 70 else "") for n in range(100)))
    assert len(lines) < 24
    assert lines[0].startswith("pi pi70  xxx")
    assert lines[-3] == "... and 80 more devices, 10 busy"


def test_events_draw_nothing_themselves():
    console = terminal()
    board = LiveDisplay(console, [CELL])
    for event in EVENTS[:7]:
        board(event)
    assert console.file.getvalue() == ""


def test_a_log_notes_a_pass_that_is_a_surprise():
    console = Console(file=StringIO(), force_terminal=False)
    with progress_display(console, [CELL]) as listen:
        listen(CaseFinished(a_result("a", flags=(Flag.FALLBACK,))))
        listen(CaseFinished(a_result("b", flags=(Flag.FLAKY,))))
    assert console.file.getvalue() == "note     rpi4 2.7 CpuAcc: Suite / b: passed (flaky)\n"


def test_a_cell_is_done_once_though_its_exit_is_checked_afterwards():
    process = Case.named(Kind.PROCESS, "Tests", binary="Tests")
    unseen = CaseFinished(a_result(process, Outcome.NOT_RUN, cause=EXIT_UNSEEN))
    ran = [CasesPlanned(CELL, (a_case(),)), CellListed(CELL), CaseFinished(a_result()), unseen]

    def logged(last):
        console = Console(file=StringIO(), force_terminal=False)
        with progress_display(console, [CELL]) as listen:
            for event in [*ran, last]:
                listen(event)
        return console.file.getvalue().splitlines()

    assert logged(CaseRemoved(CELL, process)) == ["done     rpi4 2.7 CpuAcc: 1 passed"]
    assert logged(CaseFinished(a_result(process, Outcome.CRASHED))) == [
        "done     rpi4 2.7 CpuAcc: 1 passed",
        "FAIL     rpi4 2.7 CpuAcc: Tests: crashed",
        "note     rpi4 2.7 CpuAcc: now 1 passed, 1 crashed",
    ]
