"""The pages in real Chromium, with axe-core to check their accessibility."""

import itertools
import shutil
from pathlib import Path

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
from tests.benchmark.shop import settings_of
from tests.benchmark.shop import shop as events
from tests.deploy.processes import PATIENCE_SECONDS
from tests.publish.stack import npm_install
from tests.report.serving import TOKEN, serving
from tests.report.shop import DAY, LAST, MARKUP, VALUE
from tests.s3 import s3_server  # noqa: F401

pytestmark = pytest.mark.slow

PATIENCE_MS = 1000 * PATIENCE_SECONDS
QUIET = "gpu quic background-networking component-update sync"
CHARTS = """figures => figures.map(figure => ({
    title: figure.querySelector('figcaption').innerText,
    width: figure.querySelector('svg').getBoundingClientRect().width,
    labels: figure.querySelectorAll('svg text').length,
    marks: figure.querySelector('.data').getBoundingClientRect().width,
}))"""
SERIOUS = """async () => (await axe.run({resultTypes: ['violations']})).violations
    .filter(found => ['serious', 'critical'].includes(found.impact))
    .map(found => `${found.id}: ${found.nodes[0].html}`)"""
BRIGHTNESS = "getComputedStyle(document.body).backgroundColor.match(/\\d+/g).map(Number)[1]"
RELEASE = f"incidents/{LAST - 2 * DAY}-changed-item-ids"
# Each page's address after /reports/, its heading, and what else it must say.
STATES = {
    f"release/{RELEASE}": ("Item ids changed", f"app_version = 7.0{VALUE}", "x_p0", MARKUP),
    f"accepted/{RELEASE}": ("Item ids changed", f"The note says: {MARKUP}", "--undo"),
    f"mended/{RELEASE}": ("Item ids changed", "no longer show it"),
    f"stopped/incidents/{LAST}-missing-events": ("Events are missing", "Hours against the usual"),
    f"failed/incidents/{LAST}-changed-column": ("failed its checks", "column item_id"),
    f"sound/{LAST - DAY}": ("no incident was found", "A week earlier"),
    f"two/{LAST}": ("2 incidents", "Suspect users", "Suspect items"),
    f"slice/{LAST}": ("an incident", f"country=DE{VALUE}"),
    f"worse/{LAST}": ("accuracy fell", "For ease"),
    f"marked/{LAST}": ("is marked", f"a sale {MARKUP}"),
    f"empty/{LAST}": ("No data", "closed_days"),
    f"unscored/{LAST}": ("no incident was found", "no scores yet"),
    f"crashed/{LAST}": ("The run stopped", MARKUP),
    f"record/{LAST}": ("cannot be read", f"recdq run --dataset record --date {LAST}"),
    f"table/{LAST}": ("an incident", "users.parquet is missing or damaged", "Which model to use"),
    f"pruned/{LAST}": ("an incident", "table of users is no longer kept"),
    "old/2024-01-20": ("an incident", "Suspect users", "Hardest items"),
    "shop/history": ("shop over time", "Vanilla models", "The benchmark's recommendation"),
    "shop/wrong": ("no such page", "Overview"),
}
# These are tried each time, and every other mixture with the slow tests.
QUICK = [("folder", "", 360, "dark"), ("folder", TOKEN, 1280, "light")]
SETTINGS = [
    pytest.param(
        *each,
        marks=[pytest.mark.deploy] * (each not in QUICK),
        id="-".join(map(str, each)).replace(TOKEN, "token"),
    )
    for each in itertools.product(("folder", "bucket"), ("", TOKEN), (360, 1280), ("light", "dark"))
]


@pytest.fixture(scope="module")
def browser(program):
    path, flags = program("chromium"), [f"--disable-{name}" for name in QUIET.split()]
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=path, args=flags, timeout=PATIENCE_MS)


@pytest.fixture(scope="module")
def axe(program, tmp_path_factory):
    folder = shutil.copytree(Path(__file__).with_name("axe"), tmp_path_factory.mktemp("a") / "axe")
    return (npm_install(folder, program) / "axe-core" / "axe.min.js").read_text()


class Visitor:
    """Without the content policy, so that each page is shown to be harmless by itself."""

    def __init__(self, browser, width, **options):
        size = {"width": width, "height": 900}
        self.page, self.width = browser.new_page(viewport=size, bypass_csp=True, **options), width
        self.requests, self.complaints = [], []
        self.page.set_default_timeout(PATIENCE_MS)
        self.page.on("request", lambda request: self.requests.append(request.url))
        for event in ("pageerror", "dialog"):
            self.page.on(event, lambda complaint: self.complaints.append(complaint))

    def open(self, address, fewest_charts=0):
        self.requests.clear()
        (page := self.page).goto(address)
        assert (set(self.requests), self.complaints) == ({address}, [])
        assert page.locator("img, script, iframe").count() == 0
        assert page.evaluate("document.documentElement.scrollWidth") <= self.width, address
        charts = page.eval_on_selector_all("figure", CHARTS)
        assert len(charts) >= fewest_charts
        for chart in charts:
            assert chart["title"] and chart["width"] > 280 and chart["labels"] > 3, chart
            assert chart["marks"], chart
        text = page.locator("body").inner_text()
        assert not {"nan", "inf", "None", "nan%"} & {word.strip("().,;+-") for word in text.split()}
        return text

    def serious_faults(self, axe):
        self.page.evaluate(axe)
        return self.page.evaluate(SERIOUS)


@pytest.fixture(scope="module")
def in_a_bucket(states, s3_server):  # noqa: F811
    with pytest.MonkeyPatch.context() as patch:
        filesystem, bucket = s3_server.filesystem(), s3_server.new_bucket(patch)
        for file in (f for f in states.rglob("*.*") if not {"digests", "models"} & {*f.parts}):
            with filesystem.open_output_stream(f"{bucket}/{file.relative_to(states)}") as stream:
                stream.write(file.read_bytes())
        yield f"s3://{bucket}"


@pytest.mark.parametrize(("kind", "token", "width", "theme"), SETTINGS)
def test_each_state_is_told_and_can_be_read(
    browser, axe, states, request, kind, token, width, theme
):
    store = states if kind == "folder" else request.getfixturevalue("in_a_bucket")
    password = {"http_credentials": {"username": "anyone", "password": token}} if token else {}
    visitor = Visitor(browser, width, color_scheme=theme, **password)
    page = visitor.page
    with serving(store, token, shared=bool(token)) as server:
        visitor.open(f"{server.address}/")
        assert (page.evaluate(BRIGHTNESS) < 128) == (theme == "dark")
        assert "open incidents" in page.locator("h2").first.inner_text()
        for name, state in (("crashed", "run stopped"), ("record", "damaged"), ("worse", "fell")):
            assert state in page.locator("article h3", has_text=name).inner_text()
        assert visitor.serious_faults(axe) == []

        for address, (heading, *said) in STATES.items():
            text = visitor.open(f"{server.address}/reports/{address}.html")
            assert heading in page.locator("h1").inner_text(), address
            assert [words for words in said if words not in text] == [], address
            assert visitor.serious_faults(axe) == [], address

        visitor.open(f"{server.address}/reports/shop/{LAST}.html", 14)
        user = page.locator(".card", has_text="Hardest users").locator("td").first.inner_text()
        page.get_by_label("A user's or an item's id").fill(user)
        page.get_by_role("button", name="Look up").click()
        page.wait_for_url("**/lookup.html*")
        assert user.endswith(MARKUP) and page.locator("h1").inner_text() == f"User {user}"
        assert visitor.serious_faults(axe) == []
    page.close()


def test_the_checker_finds_a_fault_that_is_planted(browser, axe, night_report):
    (visitor := Visitor(browser, 360)).open(night_report.as_uri())
    visitor.page.add_style_tag(content="h1 { color: #eee }")
    assert [fault.partition(":")[0] for fault in visitor.serious_faults(axe)] == ["color-contrast"]


def test_a_nights_report_is_one_file_that_draws_offline(browser, night_report):
    text = (visitor := Visitor(browser, 1280, offline=True)).open(night_report.as_uri(), 14)
    assert "filed under the wrong users" in text and "recdq quarantine --dataset shop" in text
    assert visitor.page.locator("form, a:not([href^='#'])").count() == 0
    for title in itertools.product(("Hardest", "Most changed"), ("users", "items")):
        cell = visitor.page.locator(".card", has_text=" ".join(title)).locator("td").first
        assert cell.inner_text().endswith(MARKUP)


def test_the_content_policy_blocks_nothing_that_a_page_needs(browser, shop):
    page, complaints = browser.new_page(), []
    page.on("console", lambda message: complaints.append(message.text))
    with serving(shop.store) as server:
        page.goto(f"{server.address}/reports/shop/{LAST}.html", timeout=PATIENCE_MS)
        page.get_by_label("A user's or an item's id").fill("nobody")
        page.get_by_role("button", name="Look up").click()
        page.wait_for_url("**/lookup.html?id=nobody", timeout=PATIENCE_MS)
    assert complaints == []


def test_analyses_and_studies_draw_offline(browser, tmp_path):
    logs = write_logs(tmp_path, *({"items": items} for items in (80, 120, 160, 320)))
    pages = [
        (12, analysis_page(analyze(events(users=500), settings_of(models="ease,mostpop")))),
        (8, analysis_page(analyze(events(users=25, items=40), settings_of(min_core=2)))),
        # NDCG, MRR and Recall: with one test item a user, Precision's RPA is Recall's.
        (3, sampling_page(study_sampling(events(), settings_of(), tmp_path, (0.2, 0.6)))),
        (4, predictability_page(study_predictability(logs, tmp_path, 2500))),
        (11, sensitivity_page(study_sensitivity(logs, tmp_path, 2500))),
    ]
    for fewest_charts, page in pages:
        (report := tmp_path / "report.html").write_text(page.html(), encoding="utf-8")
        Visitor(browser, 360, offline=True).open(report.as_uri(), fewest_charts)
