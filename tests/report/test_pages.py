import datetime as dt
import shutil
from html.parser import HTMLParser

import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from recdq.night.run import store_of
from recdq.night.sequence import run_night
from recdq.operations.shop import shop_log
from recdq.publish.report.night import night_page
from recdq.publish.report.page import Page, Section, Table
from recdq.publish.samples import samples
from recdq.settings.load import validate
from tests.report.shop import FIRST, LAST


def tags(html):
    found, parser = [], HTMLParser()
    parser.handle_starttag = lambda tag, attributes: found.append((tag, len(attributes)))
    parser.feed(html)
    return found


def one_night(folder, log, date=None):
    folder.mkdir(exist_ok=True)
    log.to_csv(folder / "log.csv", index=False)
    where = {"dataset": "shop", "log": str(folder / "log.csv"), "store": folder / "store"}
    settings = validate(where | {"skip": "benchmark", "structure": {"rank": 4}})
    night = run_night(settings, date)
    return night, (store_of(settings).run_folder(night) / "report.html").read_text()


@given(st.lists(st.sampled_from([*"<>\"'&/= ", "<b>", "</td>", "<!--", "{{"]), max_size=5))
def test_no_text_changes_a_pages_structure(pieces):
    def page(text):
        table = Table(text, [text], [[text]], text)
        return Page(text, text, [text], [text], [Section(text, [text], tables=[table])]).html()

    assert tags(page("x" + "".join(pieces))) == tags(page("x"))


def test_a_term_is_explained_once_in_the_section_that_first_uses_it():
    sections = [Section("One", ["Plain."]), Section("Two", ["RPA"]), Section("Three", ["RPA"])]
    html = Page("shop", "Fine", [], [], sections).html()
    assert html.count("<dt>") == 1
    assert html.index("<h2>Two") < html.index("<dt>RPA") < html.index("<h2>Three")


def test_the_listed_users_and_items_are_the_extremes_of_the_stored_tables(shop):
    store = store_of(shop)
    night, earlier = store.night(LAST), store.night(LAST - dt.timedelta(1))
    sections = night_page(store, night).sections
    listed = {t.title: [row[0] for row in t.rows] for s in sections for t in s.tables}
    now, before = (
        pd.read_parquet(store.run_folder(n) / "users.parquet").set_index("user")
        for n in (night, earlier)
    )
    change = (now.conditional_surprise - before.conditional_surprise).abs()
    errors = pd.read_parquet(store.run_folder(night) / "interactions.parquet").groupby("item")
    hardest = errors.rmse_sc.mean()[errors.size() >= 10]
    assert listed["Hardest users"] == [*now.conditional_surprise.nlargest(10).index]
    assert listed[f"Most changed users since {earlier.date}"] == [*change.nlargest(10).index]
    assert listed["Hardest items"] == [*hardest.nlargest(10).index]


def test_size_does_not_grow_with_the_log(tmp_path):
    small, large = (
        one_night(tmp_path / str(visitors), shop_log(FIRST, 6, visitors=visitors, items=200))[1]
        for visitors in (100, 2000)
    )
    assert len(large) == pytest.approx(len(small), rel=0.15)


@pytest.mark.parametrize(
    ("status", "verdict"),
    [("failed", "failed its checks"), ("no_data", "No data"), ("too_small", "was not judged")],
)
def test_a_night_without_scores_still_says_why_and_what_to_do(tmp_path, status, verdict):
    log = (
        shop_log(FIRST, 20, visitors=2)
        if status == "too_small"
        else shop_log(FIRST, 2, visitors=40)
    )
    if status == "failed":
        log.loc[::2, "item_id"] = None
    date = FIRST + dt.timedelta({"no_data": 5, "too_small": 19}.get(status, 0))
    night, html = one_night(tmp_path, log, date)
    assert night.status == status
    assert verdict in html.partition("<h1>")[2].partition("</h1>")[0]
    assert "What to do" in html and night.reason[-20:] in html
    assert ("Failed: item_ids" in html) == (status == "failed")


def test_a_backfill_writes_only_its_last_report(shop):
    written = sorted(path.parts[-3] for path in shop.store.rglob("report.html"))
    assert written == [
        str(LAST - dt.timedelta(back)) for back in (3, 1, 0)
    ]  # two backfills, one run


def test_the_night_exports_its_effects_and_correlations(shop):
    explanation = store_of(shop).night(LAST).explanation
    exported = {(name, *labels.values()): value for name, labels, value in samples(store_of(shop))}
    effect = explanation.regressions[1].effects["conditional_surprise"]
    assert exported["benchmark_effect", "ease", "conditional_surprise", "low"] == effect.low
    correlation = explanation.reproductions[1].correlations["surprise"]
    assert exported["benchmark_reproduction", "ease", "surprise"] == correlation.value


def test_default_settings_stay_under_500_series(shop, tmp_path):
    store = shutil.copytree(shop.store, tmp_path / "store")
    defaults = validate({"dataset": "shop", "log": shop.log, "store": store, "window_days": 14})
    drift = defaults.drift.model_copy(update={"min_baseline_nights": 7})
    run_night(defaults.model_copy(update={"drift": drift}), LAST)
    series = [name for name, _, value in samples(store_of(defaults)) if value is not None]
    assert series.count("benchmark_effect") == 3 * 3 * 3 and "signal_expected" in series
    assert len(series) < 500
