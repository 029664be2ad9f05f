"""A page says what is known of each state, and no more."""

import html
import json
import re
import shutil
import subprocess
from pathlib import Path

import duckdb
import pandas as pd
import pytest

from recdq.drift.results import Reading
from recdq.publish.report import night as night_module
from recdq.publish.report.history import history_page
from recdq.publish.report.incident import incident_page
from recdq.publish.report.index import find_report
from recdq.publish.report.lookup import lookup_page
from recdq.publish.report.night import night_page
from recdq.publish.report.overview import overview_page
from recdq.publish.report.signals import signals_section
from recdq.store.folder import DatasetStore, datasets_in
from recdq.store.incidents import lives
from recdq.store.marking import mark_dates
from tests.deploy.processes import REPOSITORY
from tests.report.shop import DAY, LAST, MARKUP, settings_of

RELEASE = f"{LAST - 2 * DAY}-changed-item-ids"


def page_of(states, name, date=LAST):
    return night_page(store := DatasetStore(states, name), store.night(date))


def tables(page):
    return {table.title: table for section in page.sections for table in section.tables}


def crosses(chart):
    """The legend has one too."""
    return max(chart.svg.count("l8 8") - 1, 0)


def test_the_overview_gives_each_dataset_its_state_and_lists_open_incidents_first(states):
    incidents, datasets = overview_page(datasets_in(states)).sections
    assert {card.title: card.state.name for card in datasets.cards} == {
        **dict.fromkeys(("shop", "release", "half-mended", "two", "stopped", "slice"), "incident"),
        **dict.fromkeys(("table", "pruned", "old"), "incident"),
        **dict.fromkeys(("sound", "mended", "unscored"), "no incident"),
        "accepted": "accepted",
        "marked": "marked",
        "failed": "failed checks",
        "empty": "no data",
        "crashed": "run stopped",
        "record": "damaged",
        "worse": "accuracy fell",
    }
    assert len(incidents.notices) == 11
    assert [card.state.tone for card in datasets.cards][-4:] == ["neutral", *["good"] * 3]
    said = {card.title: [notice.state.name for notice in card.notices] for card in datasets.cards}
    assert (said["table"], said["old"]) == (["damaged"], ["run stopped", "overdue"])


def test_a_calendar_has_each_night_under_its_weekday_with_a_symbol_of_its_own(states):
    datasets = overview_page(datasets_in(states)).sections[1]
    for card in datasets.cards:
        assert all([day.date.weekday() for day in w] == [*range(7)] for w in card.calendar.weeks)
    [weeks] = [card.calendar.weeks for card in datasets.cards if card.title == "half-mended"]
    named = {day.date: day.state.name for week in weeks for day in week if day.state}
    assert named == {LAST - back * DAY: "no incident" for back in range(13)} | {LAST: "incident"}
    assert len({state.symbol for state in datasets.legend()}) == len(datasets.legend()) > 8


@pytest.mark.parametrize("name", ["release", "half-mended", "mended", "accepted", "two", "old"])
def test_the_pages_and_the_command_line_agree_on_each_incidents_state(states, name):
    store = DatasetStore(states, name)
    listed = history_page(store).sections[0].tables[0]
    assert [row[1].split()[1] for row in listed.rows] == [life.state for life in lives(store)]
    assert listed.rows and all(find_report(states, link) for link in listed.links)


def test_only_judged_readings_are_counted_as_judged(states):
    readings = json.loads((states / f"sound/nights/{LAST}.json").read_text())["drift"]["readings"]
    judged = sum(reading["strength"] is not None for reading in readings)
    [text] = next(s.text for s in page_of(states, "sound").sections if s.title == "Signals")
    assert 0 < judged < len(readings)
    assert text.startswith(f"Of {judged} readings that were judged, none left")
    assert f"Another {len(readings) - judged} could be measured but not judged" in text


def test_a_slice_that_falls_to_zero_has_a_sensible_axis_and_a_whole_limit(states):
    store = DatasetStore(states, "old")
    nights = [store.night(date).model_copy(deep=True) for date in store.dates()[-3:]]
    for night, rows in zip(nights, (300, 280, 0), strict=True):
        band = {"expected": 290.5, "low": 0.474, "high": 6e8, "strength": 2 * (not rows)}
        night.drift.readings = [Reading(name="volume", slice="c=DE", value=rows, sample=9, **band)]
    section = signals_section(nights, store.marks(), [])
    ticks = re.findall(r">([\d,.]+)</text>", section.charts[0].svg)
    assert ticks == ["0", "100", "200", "300"]
    assert section.tables[0].rows[0][1:] == ("0", "290", "1 to 600,000,000")


def test_nights_that_were_mended_accepted_or_marked_are_no_longer_drawn_as_outside(
    states, tmp_path
):
    def drawn(store):
        return crosses(incident_page(store, RELEASE).sections[1].charts[0])

    marked = DatasetStore(tmp_path, shutil.copytree(states / "release", tmp_path / "marked").name)
    mark_dates(marked, [LAST - DAY], "")
    stores = [DatasetStore(states, name) for name in ("release", "half-mended", "accepted")]
    assert [drawn(store) for store in (*stores, marked)] == [3, 1, 0, 2]


def test_each_incident_of_a_night_has_its_own_suspects(states):
    spike, bots = page_of(states, "two").sections[:2]
    assert [table.title for table in spike.tables] == ["Example rows", "Suspect items"]
    accounts = {f"u9999{number}{MARKUP}" for number in range(4)}
    assert {row[0] for row in bots.tables[1].rows} == accounts
    assert {row[1] for row in bots.tables[0].rows} <= accounts


def test_a_marked_or_pruned_night_points_to_nothing_that_is_not_there(states):
    marked, pruned = (page_of(states, name).html() for name in ("marked", "pruned"))
    assert "too small" not in marked and "min_events" not in marked and "--undo" in marked
    assert not re.search("Hardest users|Example rows|models/recommended", pruned)
    assert re.search(
        "Hardest users.*models/recommended|models/recommended.*Hardest users",
        page_of(states, "shop").html(),
        re.S,
    )


def test_a_nights_figures_stand_beside_its_neighbours(states):
    date = LAST - DAY
    page, dates = page_of(states, "sound", date), [date, date - DAY, date + DAY, date - 7 * DAY]
    rows = [len(pd.read_parquet(states.parent / "sound" / f"{each}.parquet")) for each in dates]
    assert tables(page)["Beside other nights"].rows[1] == ("Rows", *(f"{n:,}" for n in rows))
    assert [link.address for link in page.steps[:3]] == [
        f"/reports/sound/{d}.html" for d in dates[1:]
    ]


def test_a_large_nights_rankings_are_left_to_the_file(states, monkeypatch):
    monkeypatch.setattr(night_module, "MOST_USERS_RANKED", 10)
    served, mailed = (
        find_report(states, f"/reports/shop/{at}{LAST}.html") for at in ("", "files/")
    )
    assert b"in the file to mail" in served and b"Hardest users" not in served
    assert b"Hardest users" in mailed


@pytest.mark.parametrize("name", ["shop", "old"])
def test_an_id_is_looked_up_in_the_stored_tables(states, name):
    store = DatasetStore(states, name)
    folder = store.run_folder(next(store.nights()))
    user = pd.read_parquet(folder / "users.parquet").nlargest(1, "conditional_surprise").iloc[0]
    found = tables(lookup_page(store, f" {user.user} "))["As a user"].rows
    assert found[0][1:3] == (f"{user.conditional_surprise:.2f}", "harder than 95%")
    entries = pd.read_parquet(folder / "interactions.parquet")
    errors = entries[entries.item == entries.item.iloc[0]].rmse_sc
    found = tables(lookup_page(store, entries.item.iloc[0]))["As an item"].rows
    assert found[0][1:] == (f"{errors.mean():.2f}", f"{len(errors):,}") and len(found) > 1
    assert lookup_page(store, "x' OR 1=1").verdict.startswith("No scores were found")


def test_every_page_of_the_first_releases_store_is_drawn():
    store = REPOSITORY / "tests/store/format-1"
    for record in (store / "shop/nights").iterdir():
        page = find_report(store, f"/reports/shop/{record.stem}.html").decode()
        assert f"{json.loads(record.read_text())['rows_tonight']:,}" in page
        assert "cannot be" not in page.partition("</style>")[2]
    history = history_page(DatasetStore(store, "shop"))
    titles = {chart.title for section in history.sections for chart in section.charts}
    assert {"RMSE_SC", "Vanilla models", "Your own lists: NDCG@10"} <= titles


def test_an_incidents_commands_and_condition_work_when_pasted(states, tmp_path, recdq):
    for name in ("release", "store/release"):
        shutil.copytree(states.parent / name, tmp_path / name)
    settings = settings_of(tmp_path, "release", skip="benchmark,structure")
    shared = settings.model_dump(mode="json", exclude_unset=True, exclude={"dataset", "log"})
    logs = {"datasets": {name: {"log": name} for name in ("other", "release")}}
    Path("recdq.yaml").write_text(json.dumps(shared | logs))
    store = DatasetStore(tmp_path / "store", "release")

    def shown():
        page = find_report(store.folder.parent, f"/reports/release/incidents/{RELEASE}.html")
        return [*map(html.unescape, re.findall("<pre>(.*?)</pre>", page.decode()))]

    def paste(command):
        """A real shell takes it apart, and this process runs each call that it makes."""
        calls = subprocess.check_output(
            ["sh", "-c", f'recdq() {{ echo "$@"; }}; {command}'], text=True
        )
        assert {recdq(*call.split()).returncode for call in calls.splitlines()} == {0}

    bad_rows, clean, rerun, accept, condition = shown()
    log = pd.read_parquet("release")
    planted = log[log.item_id.str.startswith("x_")]
    tonight = duckdb.sql(f"SELECT item_id FROM log WHERE {condition}").df()
    assert sorted(tonight.item_id) == sorted(planted[planted.timestamp.dt.date == LAST].item_id)
    paste(bad_rows)
    held = pd.concat(map(pd.read_parquet, Path().glob("quarantine-*.parquet")))
    assert sorted(held.item_id) == sorted(planted.item_id)
    paste(clean)
    assert not pd.read_parquet("clean.parquet").item_id.str.startswith("x_").any()
    paste(accept)
    paste(shown()[0])
    assert shown()[0] == bad_rows
    shutil.copytree(states.parent / "mended", "release", dirs_exist_ok=True)
    paste(rerun)
    assert incident_page(store, RELEASE).state.name == "mended"
