"""The reports in real Chromium."""

import pytest
from playwright.sync_api import sync_playwright

from recdq.analysis.analyze import analyze
from recdq.analysis.studies.predictability import study_predictability
from recdq.analysis.studies.sampling import study_sampling
from recdq.analysis.studies.sensitivity import study_sensitivity
from recdq.publish.report.across_logs import predictability_page, sensitivity_page
from recdq.publish.report.analysis import analysis_page
from recdq.publish.report.sampling import sampling_page
from tests.analysis.test_studies import write_logs
from tests.benchmark.shop import settings_of, shop
from tests.deploy.processes import PATIENCE_SECONDS
from tests.report.shop import MARKUP

PATIENCE_MS = 1000 * PATIENCE_SECONDS
QUIET = "gpu quic background-networking component-update sync"
# Matplotlib clips data to the axes, and grid lines too, so those are left out by their groups.
CHARTS = """figures => figures.map(figure => ({
    title: figure.querySelector('figcaption').innerText,
    width: figure.querySelector('svg').getBoundingClientRect().width,
    labels: figure.querySelectorAll('svg text').length,
    marks: [...figure.querySelectorAll('[clip-path]')]
        .filter(mark => !mark.closest('[id*=tick]') && mark.getBoundingClientRect().width).length,
}))"""


@pytest.fixture(scope="module")
def browser(program):
    path, flags = program("chromium"), [f"--disable-{name}" for name in QUIET.split()]
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=path, args=flags, timeout=PATIENCE_MS)


def open_soundly(browser, report, width, fewest_charts):
    # Without its content policy, so that the page is shown to be harmless by itself.
    page = browser.new_page(viewport={"width": width, "height": 900}, offline=True, bypass_csp=True)
    requests, complaints = [], []
    page.on("request", lambda request: requests.append(request.url))
    for event in ("console", "pageerror", "dialog"):
        page.on(event, lambda complaint: complaints.append(complaint))
    page.goto(report.as_uri(), timeout=PATIENCE_MS)
    assert (requests, complaints) == ([report.as_uri()], [])
    assert page.locator("img, script, iframe").count() == 0
    assert page.evaluate("document.documentElement.scrollWidth") <= width
    charts = page.eval_on_selector_all("figure", CHARTS)
    assert len(charts) >= fewest_charts
    for chart in charts:
        assert chart["title"] and chart["width"] > 280 and chart["labels"] > 3, chart
        assert chart["marks"], chart
    words = page.locator("body").inner_text().split()
    assert not {"nan", "inf", "None", "nan%"} & {word.strip("().,;+-") for word in words}
    return page


@pytest.mark.parametrize("width", [1280, 360])
def test_a_nights_report_draws_offline_and_shows_ids_as_text(browser, night_report, width):
    page = open_soundly(browser, night_report, width, 14)
    assert "something has changed" in page.locator("h1").inner_text()
    assert "filed under the wrong users" in page.locator("header").inner_text()
    for kind in ("users", "items"):
        for title in ("Suspect", "Hardest", "Most changed"):
            cell = page.locator(".card", has_text=f"{title} {kind}").locator("td").first
            assert cell.inner_text().endswith(MARKUP)
    assert page.locator("figcaption", has_text="{{7*7}} 店`" + MARKUP).count()


def test_the_content_policy_blocks_nothing_that_the_page_needs(browser, night_report):
    page, complaints = browser.new_page(offline=True), []
    page.on("console", lambda message: complaints.append(message.text))
    page.goto(night_report.as_uri(), timeout=PATIENCE_MS)
    assert complaints == []


def test_analyses_and_studies_draw_offline(browser, tmp_path):
    logs = write_logs(tmp_path, *({"items": items} for items in (80, 120, 160, 320)))
    pages = [
        (12, analysis_page(analyze(shop(users=500), settings_of(models="ease,mostpop")))),
        (8, analysis_page(analyze(shop(users=25, items=40), settings_of(min_core=2)))),
        # NDCG, MRR and Recall: with one test item a user, Precision's RPA is Recall's.
        (3, sampling_page(study_sampling(shop(), settings_of(), tmp_path, (0.2, 0.6)))),
        (4, predictability_page(study_predictability(logs, tmp_path, 2500))),
        (11, sensitivity_page(study_sensitivity(logs, tmp_path, 2500))),
    ]
    for fewest_charts, page in pages:
        (report := tmp_path / "report.html").write_text(page.html(), encoding="utf-8")
        open_soundly(browser, report, 360, fewest_charts)
