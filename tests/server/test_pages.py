"""The served pages, in a real browser."""

from contextlib import ExitStack, contextmanager

import pytest
from msgspec.structs import replace
from playwright.sync_api import expect

from farm.core.availability import Availability, DeviceStatus, Loss
from farm.core.cells import Case, Kind
from farm.core.events import CaseFinished, ProblemFound
from farm.core.results import Problem
from farm.server.sources import Sources
from farm.targets.marks import user_at_host
from tests.builders import CELL, STARTED
from tests.lab.browser import chromium
from tests.nights import failed, open_nights, passed
from tests.project import eventually, target
from tests.server.site import begin_run, served

FIRST, SECOND, THIRD = (f"202501{day}-031500" for day in (14, 15, 16))
PHONE = replace(CELL, target="phone")
ODD = "</title></script><img src=x>\"'&amp;{{7*7}}/?#%2F*,"
PATIENCE = 60_000


@pytest.fixture(scope="module")
def browser():
    with chromium() as browser:
        yield browser


@pytest.fixture
def nights(tmp_path):
    yield from open_nights(tmp_path)


@pytest.fixture
def site(nights):
    loss = Loss(FIRST, STARTED, ODD, ODD)
    device = DeviceStatus(ODD, ODD, Availability.RESERVED, ODD, STARTED, reason=ODD, losses=(loss,))
    with served(Sources(nights.folder, lambda: [device])) as site:
        yield site


@pytest.fixture
def visit(browser, site):
    """Each visit is in a fresh profile. It fails on an error, or a request to anywhere else."""

    @contextmanager
    def opened(address, **options):
        trouble = []
        with browser.new_context(base_url=site.url, **options) as context:
            page = context.new_page()
            page.on("pageerror", trouble.append)
            page.on("console", lambda said: said.type == "error" and trouble.append(said.text))
            page.on("request", lambda sent: sent.url.startswith(site.url) or trouble.append(sent))
            page.goto(address)
            yield page
        assert not trouble

    with ExitStack() as pages:
        yield lambda address, **options: pages.enter_context(opened(address, **options))


def shows(page, selector, text):
    expect(page.locator(selector)).to_contain_text(text, timeout=PATIENCE)


def model(name, seconds):
    return passed(Case.named(Kind.MODEL, name), details={"latency": seconds})


def test_a_link_to_a_filtered_failure_opens_the_same_view_in_a_fresh_browser(nights, visit):
    results = [passed("Add"), failed("Pad"), failed("Pad", cell=PHONE, output="no padding here")]
    nights.run(*results, passed("Add", cell=PHONE), label="nightly")
    page = visit("/runs/nightly")
    page.select_option("[name=target]", "phone")
    page.select_option("[name=outcome]", "failure")
    page.click("#list summary")
    nights.run(passed("Add"), label="nightly")

    other = visit(page.url)
    expect(other.locator("#list [open]")).to_be_in_viewport()
    assert other.input_value("[name=target]") == "phone"
    assert other.inner_text("#count") == page.inner_text("#count")
    assert other.locator("#list .name").all_inner_texts() == ["Suite / Pad"]
    shows(other, "#list [open]", "no padding here")


def test_from_a_series_to_a_comparison_a_result_and_its_history(nights, visit):
    nights.use_config("../other.yaml")
    for result in (passed("Pad"), failed("Pad", output="first"), failed("Pad", output="again")):
        nights.run(result, label="nightly")
    nights.use_config("farm.yaml")
    nights.run(passed("Pad"))

    page = visit("/")
    page.click("#series >> text=nightly")
    page.check(f"[name=old][value='{FIRST}']")
    page.click("button:text('Compare')")
    shows(page, "#new", f"Run {THIRD} is compared with run {FIRST}")
    shows(page, "#new", "1 REGRESSION")
    page.click("#new >> text=Suite / Pad")
    shows(page, "#list [open]", "again")
    page.click("text=This case in other runs")
    shows(page, "#verdicts", f"first bad: run {SECOND}")
    assert page.locator(".strip a").all_inner_texts() == [".", "F", "F"]
    page.locator(".strip a").nth(1).click()
    shows(page, "#list [open]", "first")


def test_a_model_is_found_by_a_part_of_its_name_and_plotted_with_no_script(nights, visit):
    for seconds in (0.01, 0.02, 0.04):
        nights.run(model("mobilenet", seconds), model("resnet", 1))
    page = visit("/history", java_script_enabled=False)
    page.fill("[name=case]", "net")
    page.press("[name=case]", "Enter")
    page.click("#cases >> text=mobilenet")
    dots = page.locator("#latencies circle")
    expect(dots).to_have_count(3)
    assert [dot.get_attribute("cy") for dot in dots.all()] == ["75.0%", "50.0%", "0.0%"]


def test_a_live_run_goes_on_by_itself_and_becomes_its_report(nights, visit):
    recorder = begin_run(nights.store, "Add", "Pad", "Mul")
    page, report = visit("/"), visit(f"/runs/{FIRST}#results?case=Suite+%2F+Mul")
    page.click(f"#running >> text={FIRST}")
    shows(page, "#whole", "0 of 3 done")

    recorder(CaseFinished(passed("Add")))
    recorder(CaseFinished(failed("Pad")))
    recorder(ProblemFound(Problem("rpi4", None, "device-lost", "The link dropped.", "rpi4-b")))
    recorder.flush()
    for each in (page, report):
        shows(each, "#whole", "2 of 3 done: 1 passed, 1 failed")
    shows(page, "#failures", "Suite / Pad")
    shows(page, "#problems", "The link dropped.")

    recorder(CaseFinished(passed("Mul")))
    recorder.finish()
    for each in (page, report):
        shows(each, "header .closing", "FAILED: 2 passed, 1 failed")
    assert report.locator("#list .name").all_inner_texts() == ["Suite / Mul"]


def test_a_real_run_is_followed_from_its_first_case_to_its_report(project, browser):
    project.bundle("scripted")
    go_on = project.folder / "go-on"
    wait = f"[ $CASE != four ] || until [ -e {go_on} ]; do sleep 0.02; done; false"
    project.configure({"desk": target(slots=1, env={"FAIL_AT": "two", "FAIL_IF": wait})})
    sources = Sources(project.folder / ".farm", config_file=project.folder / "farm.yaml")
    with (
        served(sources) as site,
        browser.new_page(base_url=site.url) as page,
        project.start("run", "--backend", "CpuRef", "--label", "now") as run,
    ):
        try:
            eventually(lambda: site.get("/live/now").status == 200)
            page.goto("/devices")
            shows(page, "tbody", "busy")
            assert page.inner_text("tbody").count(user_at_host()) == 1
            page.goto("/live/now")
            shows(page, "#failures", "Add_CpuRefTests / two")
            shows(page, "#whole", "2 of 4 done: 1 passed, 1 failed")
        finally:
            go_on.touch()
        shows(page, "header .closing", "FAILED: 3 passed, 1 failed")
        run.communicate()


def test_a_page_says_when_its_server_has_gone(nights, browser):
    begin_run(nights.store, "Add")
    with browser.new_page() as page:
        with served(Sources(nights.folder)) as site:
            page.goto(f"{site.url}/live/{FIRST}")
            expect(page.locator("#stale")).to_be_hidden()
        expect(page.locator("#stale")).to_be_visible(timeout=PATIENCE)


def test_odd_names_stay_text_and_lead_to_their_pages_on_a_narrow_screen(nights, visit):
    cell = replace(CELL, target=ODD)
    nights.use_config(ODD)
    for make in (passed, failed):
        nights.run(make(ODD, cell=cell, output=ODD), label=ODD, revision=ODD)
    recorder = begin_run(nights.store, ODD)
    recorder(CaseFinished(failed(ODD)))
    recorder.flush()
    page = visit("/", viewport={"width": 390, "height": 800})

    def check():
        shows(page, "main", ODD)
        assert not page.locator("img").count()
        wide = "all => all.filter(each => each.scrollWidth > each.clientWidth).length"
        assert not page.eval_on_selector_all("html, .rows", wide), page.url

    for path in (f"/live/{THIRD}", "/devices", "/series", "/"):
        page.goto(path)
        check()
    for link in (
        page.locator("#series").get_by_role("link", name=ODD),
        page.get_by_role("button", name="Compare"),
        page.locator("#new li a"),
        page.get_by_text("This case in other runs"),
    ):
        link.click()
        page.wait_for_load_state()
        check()
    shows(page, "h1", f"History of Suite / {ODD}")
