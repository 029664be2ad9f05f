"""Which incidents page, and which nights go unjudged, on records written for the purpose."""

import datetime as dt

import pytest

from recdq.drift.results import Alert, Incident, Judgement, Reading
from recdq.publish.export import scrape
from recdq.store.incidents import accept
from recdq.store.marking import mark_dates
from tests.publish.records import DAY, END_OF_FRIDAY, FAILED, FRIDAY, add, read

OPENED = END_OF_FRIDAY + 7000
OK, EMPTY = {"drift": Judgement(status="ok")}, {"status": "no_data"}
SMALL, WARMING = {"status": "too_small"}, {"status": "warming_up"}


def incident(kind, name="it", signals=("volume",), **more):
    usual = {"since": FRIDAY, "opened_at": OPENED, "message": "", "place": "the whole night"}
    return Incident(id=name, kind=kind, signals=[*signals], **usual | more)


def having(*incidents):
    alerts = [Alert(signal=i.signals[0], slice=None, cause=i.id, message="") for i in incidents]
    drift = Judgement(status="drift", alerts=alerts, streak=1)
    return {"status": "drift", "drift": drift, "incidents": [*incidents]}


FAILING = FAILED | {"incidents": [incident("other", signals=())]}
STOPPED = having(incident("missing_events"))


def nights(store, *each, first=FRIDAY):
    for day, fields in enumerate(each):
        add(store, first + dt.timedelta(day), (), content="0", **fields)


def pages(store):
    return {k: v for (k,), v in read(store, "incident_page_timestamp_seconds", "incident").items()}


def test_an_incident_keeps_its_series_and_its_hour_when_it_is_worded_anew(store, monkeypatch):
    monkeypatch.setenv("RECDQ_URL", "https://recdq.example/")
    later = incident("item_spike", place="platform = ios", nights=2, rows=40)
    nights(store, having(incident("bots")), having(later))
    assert read(store, "incident_info", "incident", "since", "kind", "place", "page") == {
        (
            *("it", "2024-01-05", "item_spike", "platform = ios"),
            "https://recdq.example/reports/shop/incidents/it.html",
        ): 1
    }
    assert (read(store, "incident_nights"), read(store, "incident_rows")) == (2, 40)
    assert pages(store) == {"it": OPENED}


def test_a_harmless_change_pages_only_from_the_night_that_shows_it_to_be_a_fault(store):
    harmless, grave = having(incident("other")), having(incident("wrong_users"))
    nights(store, harmless, harmless)
    assert (read(store, "open_incidents"), pages(store)) == (1, {})
    nights(store, harmless, harmless, grave, harmless, grave)
    assert pages(store) == {"it": END_OF_FRIDAY + 2 * DAY + 7200}


def test_a_failed_night_pages_whatever_its_kind_and_ends_no_other_incident(store):
    nights(store, having(incident("bots", "bots")), FAILING)
    assert pages(store).keys() == {"it", "bots"}


@pytest.mark.parametrize(
    ("before", "empty"),
    [
        (OK, 2),
        (FAILING, 0),
        (STOPPED, 0),
        (having(incident("other")), 2),
        (having(incident("bots")), 2),
        (having(incident("missing_events", where={"platform": ["ios"]})), 2),
        (having(incident("missing_events", days=[dt.date(2024, 1, 1)])), 2),
    ],
)
def test_empty_nights_page_unless_an_incident_has_paged_for_the_same_loss(store, before, empty):
    nights(store, before, EMPTY, EMPTY)
    assert read(store, "empty_nights") == empty
    assert read(store, "open_incidents") == (before is not OK)


@pytest.mark.parametrize(
    ("eve", "then", "paged"),
    [(EMPTY, STOPPED, False), (OK, STOPPED, True), (EMPTY, having(incident("bots")), True)],
)
def test_a_feed_that_comes_back_at_noon_has_paged_already(store, eve, then, paged):
    nights(store, eve, EMPTY, then, first=FRIDAY - dt.timedelta(2))
    assert (read(store, "open_incidents"), bool(pages(store))) == (1, paged)


def test_accepting_one_incident_leaves_the_other_and_a_mark_ends_both(store):
    nights(store, having(incident("bots", "a", ["busiest_account"]), incident("other", "b")))
    accept(store, "a", "a partner")
    assert [*read(store, "incident_info", "incident")] == [*read(store, "drift_strength", "cause")]
    assert [*read(store, "incident_info", "incident")] == [("b",)]
    mark_dates(store, [FRIDAY], "a sale")
    assert (read(store, "open_incidents"), read(store, "drift_strength")) == (0, None)


@pytest.mark.parametrize(
    ("items", "place", "label"),
    [
        (["p, 1", "p2"], "sku = p, 1 or p2, from 14:00", "2 items, from 14:00"),
        (["p1", "p2", "p3", "p4"], "4 items, 60 accounts", "4 items, 60 accounts"),
        (["p2"], "worded in another way: p2", "1 item"),
    ],
)
def test_no_item_is_named_in_a_label(store, items, place, label):
    night = having(incident("item_spike", where={"sku": items}, place=place))
    night["drift"].alerts[0].slice = "sku=p2"
    nights(store, night)
    assert [*read(store, "incident_info", "place")] == [(label,)]
    assert b"p2" not in scrape([store])


def test_a_signal_gets_its_band_when_it_leads_an_incident(store):
    night = having(incident("duplicate_events", signals=["retry_share"]))
    night["drift"].readings = [
        Reading(name=name, value=0.2, sample=99, high=0.1, strength=2)
        for name in ("retry_share", "replayed_share", "repeat_share")
    ]
    nights(store, night)
    assert len(read(store, "signal_strength", "signal")) == 3
    assert read(store, "signal_high", "signal").keys() == {("retry_share",), ("repeat_share",)}


@pytest.mark.parametrize(
    ("history", "unjudged"),
    [
        ([OK, SMALL, SMALL, SMALL], 3),
        ([SMALL, SMALL, OK], 0),
        ([OK, WARMING, EMPTY, WARMING, WARMING], 3),
        ([OK, *[SMALL | {"closed": True}] * 3], 0),
        ([WARMING] * 21, 0),
        ([WARMING] * 22, 22),
        ([WARMING, WARMING, SMALL, SMALL, SMALL], 3),
    ],
)
def test_nights_without_a_verdict_are_counted_but_not_a_first_warm_up(store, history, unjudged):
    nights(store, *history)
    assert read(store, "unjudged_nights") == unjudged


def test_marked_nights_are_not_meant_to_be_judged(store):
    nights(store, OK, SMALL, SMALL, SMALL)
    mark_dates(store, [FRIDAY + dt.timedelta(day) for day in (1, 3)], "a sale")
    assert read(store, "unjudged_nights") == 1
