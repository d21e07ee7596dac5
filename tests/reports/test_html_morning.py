"""The questions that a reader brings to a night's report, tried in Chromium.

The page has the address of a server without TLS. The browser answers for it, with no network.
"""

import pytest

from tests.lab.browser import chromium, stop_clock
from tests.reports.week import VERSIONS, reports_of_a_week

SITE = "http://farm.test"
DESKTOP, PHONE = {"width": 1280, "height": 800}, {"width": 390, "height": 800}
# Jenkins serves a job's files with it.
STRICT = "sandbox allow-same-origin; default-src 'none'; img-src 'self'; style-src 'self'"


@pytest.fixture(scope="module")
def tab(tmp_path_factory):
    night, log = reports_of_a_week(tmp_path_factory.mktemp("week"))
    pages = {"night": (night, {}), "log": (log, {})}
    pages["ci"] = (night, {"Content-Security-Policy": STRICT})

    def answer(route):
        body, headers = pages[route.request.url.removeprefix(f"{SITE}/")]
        route.fulfill(body=body, content_type="text/html", headers=headers)

    with chromium() as browser, browser.new_context() as context:
        context.route(f"{SITE}/*", answer)
        yield context.new_page()


@pytest.fixture
def page(tab):
    tab.set_viewport_size(DESKTOP)
    tab.goto(f"{SITE}/night#")
    yield tab
    assert not tab.page_errors()


def words(page, selector):
    return [" ".join(text.split()) for text in page.locator(selector).all_inner_texts()]


def is_in_view(page, selector):
    return 0 <= page.locator(selector).bounding_box()["y"] < page.viewport_size["height"]


def test_an_address_and_back_give_the_same_view(page):
    def view():
        return words(page, "#count, #list details"), page.input_value("[name=search]")

    views = [view()]
    page.select_option("[name=tflite]", "2.7")
    views.append(view())
    page.locator("[name=search]").press_sequentially("e1")
    views.append(view())
    page.click("#list .name >> text=Suite11")
    sent, address = view(), page.url
    assert "graph is immutable" in sent[0][-1]
    for earlier in reversed(views):
        page.go_back()
        assert view() == earlier != sent

    page.goto("about:blank")
    page.goto(address)
    assert view() == sent
    assert is_in_view(page, "#list [open]")


def test_what_is_new_comes_first_and_leads_to_the_failure(page):
    assert words(page, "h2")[0] == "What is new"
    assert words(page, "#new .closing")[0].startswith("1 REGRESSION,")
    page.click("#new a >> text=Reduce / Prod_Fp32")
    assert words(page, "#list [open] .place") == ["rpi4 CpuAcc 2.9"]
    assert is_in_view(page, "#list [open]")


def test_a_failure_shows_how_it_went_on_a_sibling(page):
    page.click("#new a >> text=Reduce / Prod_Fp32")
    assert "rpi4-a (failed). Tried for comparison on rpi4-b (passed)." in words(page, "#list dd")


def test_the_trend_shows_a_dead_board_as_missing_results(page):
    gone = f"Missing results: odroid CpuAcc {', '.join(VERSIONS)}"
    assert words(page, "#trend .moves") == [
        f"{gone}; rpi4 CpuAcc 2.12. 13 earlier failures not checked. rpi4 CpuAcc 2.9: 0 to 1",
        "",
        f"{gone}. 13 earlier failures not checked.",
        "",
    ]
    assert words(page, "#trend [data-label=Failed]") == ["14", "26", "13", "26"]
    assert words(page, "#trend [data-label='Not run']") == ["1+", "0", "?", "0"]
    ends = page.locator("#trend rect:last-child").evaluate_all(
        "(bars) => bars.map((bar) => bar.getBoundingClientRect().right)"
    )
    assert ends[1:] == pytest.approx([ends[1]] * 3, abs=0.1)
    assert ends[0] > ends[1] + 1


def test_a_dead_board_s_cell_leads_to_its_problem_with_code_set_as_code(page):
    cell = page.get_by_title("odroid 2.7 CpuAcc")
    assert cell.locator(".counts").inner_text().split() == ["NOT", "RUN", "(unreachable)"]
    cell.click()
    assert is_in_view(page, "#problems .sought")
    assert words(page, ".sought .lines") == [
        "Cannot reach odroid. Check that host and port are right."
    ]
    assert words(page, ".sought code") == ["host", "port"]


def test_a_cell_that_was_cut_short_and_its_results_lead_to_its_problem(page):
    page.get_by_title("rpi4 2.12 CpuAcc").click()
    assert words(page, "#held-up a") == ["rpi4 2.12: device-lost"]
    page.click("#list summary a")
    assert "Check its power." in page.inner_text("#problems .sought")


def test_a_cause_s_id_in_a_result_leads_to_that_cause(page):
    page.click("#list summary a >> text=wrong-output")
    assert words(page, "#causes .sought h3") == ["wrong-output: 1 failure"]
    assert is_in_view(page, ".sought")


def test_an_imported_failure_says_why_it_has_no_command(page):
    page.goto(f"{SITE}/log")
    page.click("#list .name")
    assert "Rerun There is no command, because this run was imported" in words(page, "#list dl")[0]


def test_the_search_takes_globs_and_keeps_to_names_if_asked(page):
    prod, other, add = "Reduce / Prod_Fp32", "Reduce / Sum, not Prod_Fp32", "Suite03 / Add"
    for scope, search, expected in [
        ("", "Prod_*", {prod}),
        ("", "*prod_fp??", {prod, other}),
        ("", "Prod_*,Suite?3", {prod, add}),
        ("", r"'Sum\, not *'", {other}),
        ("", "Suite03", {add, other}),
        ("names", "Suite03", {add}),
    ]:
        page.select_option("[name=in]", scope)
        page.fill("[name=search]", search)
        assert set(words(page, "#list .name")) == expected, search


def test_a_command_is_copied_without_tls_with_a_sign_each_time(page):
    assert page.evaluate("navigator.clipboard") is None
    stop_clock(page)
    page.click("#list .name >> text=yolo")
    command, signs = page.inner_text("#list .command"), []
    for _ in range(2):
        page.click("#list button")
        signs.append(page.wait_for_selector("#list .sign :text-is('Copied')"))
    assert not signs[0].evaluate("(sign) => sign.isConnected")
    page.press("[name=search]", "Control+V")
    assert page.input_value("[name=search]") == command
    assert command.startswith("farm run --target rpi4 --tflite 2.10 --backend CpuAcc --model yolo")


def test_a_fold_says_that_it_holds_failures(page):
    assert words(page, "#suites .fold") == ["3 more rows, 3 with failures"]
    assert page.locator("#suites tbody tr:visible").count() == 10


def test_a_model_s_error_has_its_tolerance_beside_it(page):
    assert words(page, "#models [data-label=Error]") == [
        "1e-06 (tolerance 0.001)",
        "0.00104 (tolerance 0.001)",
    ]


def test_a_phone_shows_all_the_data_under_its_headings(page):
    values = words(page, "td")
    page.set_viewport_size(PHONE)
    assert words(page, "td") == values
    cut_off = page.locator("html, nav, .scroll, td").evaluate_all(
        "(all) => all.filter((e) => e.scrollWidth > e.clientWidth + 1).map((e) => e.outerHTML)"
    )
    assert cut_off == []
    for table in ("matrix", "suites"):
        headings = page.locator(f"#{table} tbody tr:first-child td").evaluate_all(
            "(cells) => cells.map((cell) => getComputedStyle(cell, '::before').content)"
        )
        assert headings == [f'"TFLite {version}"' for version in VERSIONS]


def test_a_viewer_that_forbids_scripts_and_styles_shows_all_but_the_list(page):
    assert page.is_hidden("#no-style")
    page.goto(f"{SITE}/ci")
    assert page.is_visible("#no-style")
    assert "farm report 20250117" in page.inner_text("#no-script")
    assert page.locator("#results :is(input, select, button):visible, .fold:visible").count() == 0
    assert page.locator("#suites tbody tr:visible").count() == 13
    assert "NOT USABLE: 2 passed 12 FAILED" in words(page, "#matrix td")
    assert page.locator("#trend svg").first.bounding_box()["height"] < 20

    nowhere = page.locator("a[href]").evaluate_all(
        "(all) => all.map((a) => a.hash).filter((hash) => !document.getElementById(hash.slice(1)))"
    )
    assert nowhere == []
    page.get_by_title("odroid 2.7 CpuAcc").click()
    assert "Cannot reach odroid" in page.inner_text(":target")
