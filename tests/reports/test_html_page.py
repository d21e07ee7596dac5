"""The HTML report as a reader uses it, in Chromium."""

from contextlib import ExitStack

import pytest
from msgspec.structs import replace

from farm.core.cells import Case, Cell, Kind
from farm.core.criteria import Cause, Criteria
from farm.core.history import RunSummary, Tally
from farm.core.results import Attempt, Flag, Outcome, Problem
from farm.core.runs import CellRecord
from farm.reports import html
from farm.reports.comparisons import Comparisons
from tests.builders import CELL, STARTED, a_case, a_result, a_run
from tests.lab.browser import chromium, opened, stop_clock
from tests.reports.variants import a_night_with_axes

NASTY = "</script><!--<script>alert(1)</script><img src=x>\"'&amp;{{7*7}}\u202e\x1b[2J\0"
AS_SHOWN = "</script><!--<script>alert(1)</script><img src=x>\"'&amp;{{7*7}}" r"\u202e\x1b[2J\x00"


@pytest.fixture(scope="module")
def browser():
    with chromium() as browser:
        yield browser


@pytest.fixture
def show(browser, tmp_path):
    with ExitStack() as pages:

        def show(run, trend=(), **options):
            file = tmp_path / "report.html"
            file.write_text(html.render(run, Comparisons(trend)), encoding="utf-8")
            return pages.enter_context(opened(browser, file, **options))

        yield show


def names(page):
    return page.locator("#list .name").all_inner_texts()


def words(page, selector):
    return " ".join(page.inner_text(selector).split())


def a_summary(run_id, tally, label=None):
    return RunSummary(run_id, label, STARTED, 0, False, {CELL: tally})


def test_the_answer_the_matrix_and_the_causes_need_no_script(show):
    old = replace(CELL, tflite="2.5")
    failure = a_result("Add", Outcome.FAILED, cause="no-opencl")
    page = show(a_run(a_result("Add", cell=old), failure), java_script_enabled=False)

    assert page.locator("h2").all_inner_texts()[:3] == ["Answer", "Matrix", "Causes"]
    assert "rpi4 CpuAcc 2.5 usable" in words(page, "#answer")
    assert "2.7 NOT USABLE 1 failure from no-opencl" in words(page, "#answer")
    assert "1 FAILED" in words(page, "#matrix")
    assert "Install the GPU's OpenCL driver" in words(page, "#causes")
    assert "needs JavaScript" in words(page, "#results")


def test_filters_and_the_search_narrow_the_results(show, bad_night):
    page = show(bad_night)
    prod = "ProdTests / Prod_Fp32_Test"
    assert words(page, "#count") == "11 results"
    for choices, expected in [
        ({"outcome": "crashed"}, ["Suite / Pad"] * 2),
        ({"outcome": "crashed", "tflite": "2.5"}, ["Suite / Pad"]),
        ({"outcome": "any failure", "target": "desktop"}, [prod]),
        ({"flag": "expected"}, ["Suite / Gelu"]),
        ({"backend": "GpuAcc"}, []),
    ]:
        for name, label in choices.items():
            page.select_option(f"[name={name}]", label=label)
        assert names(page) == expected
        page.click("#clear")
    for search, expected in [
        ("lstm", ["Suite / Lstm"]),
        ("actual[i]", [prod] * 3),
        ("desktop shutdown", [prod]),
        ('"gelu no"', []),
        ('"no gelu"', ["Suite / Gelu"]),
        ("sigsegv", ["Suite / Pad"]),
    ]:
        page.fill("[name=search]", search)
        assert names(page) == expected
    assert words(page, "#count") == "1 of 11 results"


def test_a_cell_or_a_cause_leads_to_its_results(show, bad_night):
    page = show(bad_night)
    page.fill("[name=search]", "left over from before")
    page.get_by_title("rpi4 2.10 CpuAcc").click()
    assert names(page) == ["Suite / Pad", "Suite / Add"]

    page.click("#causes h3 a >> nth=0")
    assert names(page) == ["ProdTests / Prod_Fp32_Test"] * 3


def test_the_keyboard_alone_finds_a_failure_and_copies_its_command(show, bad_night):
    page = show(bad_night, permissions=["clipboard-read", "clipboard-write"])
    stop_clock(page)
    page.keyboard.type("/prod desktop")
    for keys in (["Tab"] * 9, ["Enter"], ["Tab"] * 4, ["Enter"]):
        for key in keys:
            page.keyboard.press(key)

    assertions, output = page.locator("#list pre").all_inner_texts()
    assert assertions.endswith("values: CHECK( 6 == 0 )")
    assert output.endswith("Shutdown time: 0.02 ms.")
    page.get_by_text("Copied").wait_for()
    assert page.evaluate("navigator.clipboard.readText()") == (
        "farm run --target desktop --tflite 2.7 --backend CpuRef "
        "--suite ProdTests --case Prod_Fp32_Test"
    )
    page.clock.run_for(1500)
    assert page.get_by_text("Copied").count() == 0


def test_names_and_output_stay_text(show):
    cell, details = Cell(NASTY, NASTY, NASTY), {"known": NASTY, "refused_ops": [NASTY]}
    said = {"output": NASTY, "details": details, "attempts": (Attempt(NASTY, Outcome.FAILED, 1),)}
    run = a_run(
        a_result(a_case(NASTY, NASTY), Outcome.FAILED, cell, cause=NASTY, **said),
        a_result(
            Case.named(Kind.MODEL, NASTY), Outcome.FAILED, cell, flags=(Flag.EXPECTED,), **said
        ),
        cells=[CellRecord(CELL, False, (), NASTY, {NASTY: NASTY})],
        problems=[Problem(NASTY, None, NASTY, NASTY, NASTY)],
    )
    run = replace(run, label=NASTY, criteria=Criteria(causes=(Cause(NASTY, None, NASTY, NASTY),)))
    page = show(run, [a_summary(NASTY, Tally(1), NASTY)] * 2)
    page.click("#list summary >> nth=0")

    assert page.inner_text("#list pre") == AS_SHOWN
    assert names(page) == [f"{AS_SHOWN} / {AS_SHOWN}", AS_SHOWN]
    assert all(AS_SHOWN in text for text in page.locator("section").all_inner_texts())
    assert page.title().endswith(AS_SHOWN)
    assert page.locator("script, img").count() == 2
    assert not set("\u202e\x1b\0") & set(page.content())


def test_many_results_are_drawn_on_demand_and_all_are_searched(show):
    passes = [a_result(f"Add{n}", output=f"seed {n}.") for n in range(2_000)]
    page = show(a_run(*passes, a_result("Last", Outcome.FAILED)))
    assert words(page, "#count") == "2,001 results, the first 30 shown"
    assert names(page)[0] == "Suite / Last"

    page.click("#more")
    assert len(names(page)) == 230
    assert page.inner_text(":focus .name") == "Suite / Add29"

    page.fill("[name=search]", '"seed 1999."')
    assert names(page) == ["Suite / Add1999"]
    assert page.is_hidden("#more")


def test_every_failure_leads_to_its_cause_however_many_there_are(show):
    ids = [f"own-{number:03}" for number in range(502)]
    causes = tuple(Cause(each, None, "", f"Mend {each}.", (each,)) for each in ids)
    results = [a_result(each, Outcome.FAILED, cause=each, output=each) for each in ids]
    page = show(replace(a_run(*results), criteria=Criteria(causes=causes)))
    assert "Left out: 2 more causes." in words(page, "#causes")

    page.fill("[name=search]", "own-060")
    page.click("#list summary a")
    assert words(page, ".sought").endswith("Mend own-060.")
    page.fill("[name=search]", "own-501")
    page.click("#list summary a")
    assert page.url.endswith("#results?cause=own-501") and names(page) == ["Suite / own-501"]


def test_a_long_table_folds_with_its_failures_on_top_and_prints_whole(show):
    models = [a_result(Case.named(Kind.MODEL, f"net{n:02}")) for n in range(30)]
    page = show(a_run(*models[:-1], replace(models[-1], outcome=Outcome.CRASHED)))
    rows = page.locator("#models tbody tr:visible")
    assert (rows.count(), rows.first.inner_text().split()[0]) == (10, "net29")

    page.emulate_media(media="print")
    assert rows.count() == 30
    page.emulate_media(media="screen")
    page.get_by_text("20 more rows").click()
    assert rows.count() == 30


def test_the_trend_takes_no_dead_board_for_a_fix(show):
    nights = {"mon": Tally(9, 1), "tue": Tally(not_run=10), "wed": Tally(5, 4, known=1)}
    page = show(a_run(a_result()), [a_summary(*night) for night in nights.items()])
    assert [words(page, f"#trend tbody tr >> nth={row}") for row in range(3)] == [
        "wed 5 4 1 0 rpi4 CpuAcc 2.7: 1 to 5",
        "tue 0 0 0 10 Missing results: rpi4 CpuAcc 2.7. 1 earlier failure not checked.",
        "mon 9 1 0 0",
    ]


def test_it_fits_a_phone(show, bad_night):
    long = a_result("Long" * 99, Outcome.FAILED, Cell("t" * 99, "2.7", "CpuRef"), output="x" * 999)
    run = replace(bad_night, cells=(*a_run(long).cells, *bad_night.cells), label="l" * 99)
    page = show(run, viewport={"width": 360, "height": 700})
    page.click("#list summary >> nth=0")
    assert page.evaluate("document.documentElement.scrollWidth") == 360


@pytest.mark.parametrize(("scheme", "is_dark"), [("light", False), ("dark", True)])
def test_all_text_has_enough_contrast(show, bad_night, scheme, is_dark):
    page = show(bad_night, color_scheme=scheme)
    pairs = page.evaluate("""[...document.querySelectorAll("body, body *")].map((element) => {
        let behind = element;
        const ground = () => getComputedStyle(behind).backgroundColor;
        while (ground().startsWith("rgba")) behind = behind.parentElement;
        return [getComputedStyle(element).color, ground()].map((rgb) => rgb.match(/\\d+/g));
    })""")
    lights = [[_luminance(colour) + 0.05 for colour in pair] for pair in pairs]
    assert min(max(pair) / min(pair) for pair in lights) >= 4.5
    assert (lights[0][0] > lights[0][1]) is is_dark


def _luminance(rgb):
    weights = (0.2126, 0.7152, 0.0722)
    linear = (((int(part) / 255 + 0.055) / 1.055) ** 2.4 for part in rgb)
    return sum(weight * part for weight, part in zip(weights, linear, strict=True))


def test_axes_have_filters_and_a_cell_leads_to_just_its_variants(show):
    page = show(a_night_with_axes())
    assert page.locator("h2").first.inner_text() == "Variants"
    assert "22.05 fp32 usable usable NOT USABLE" in words(page, "#variants")

    def places():
        return set(page.locator("#list .place").all_inner_texts())

    page.get_by_title("rpi4 2.7 GpuAcc precision=fp16 release=23.08:").click()
    assert places() == {"rpi4 GpuAcc 2.7 precision=fp16 release=23.08"}
    page.get_by_title("rpi4 2.7 CpuAcc release=22.05:").click()
    assert places() == {f"rpi4 CpuAcc 2.7 precision=fp{bits} release=22.05" for bits in (16, 32)}
    page.locator("#filters").get_by_label("precision").select_option(label="fp16")
    assert places() == {"rpi4 CpuAcc 2.7 precision=fp16 release=22.05"}
    page.locator("#variants a").last.click()
    assert {place.split(maxsplit=2)[2] for place in places()} == {
        "2.10 precision=fp16 release=23.08"
    }
