"""An incident opens once, holds its rows, and lasts until the data is sound or is accepted."""

import json
from pathlib import Path

import pandas as pd
import pytest

import recdq
from recdq.night import past
from recdq.operations import exports
from tests.drift.planted import bots, released, retried, swapped, with_more
from tests.site import KEY, NIGHT, day


def plant(site, change, nights):
    for date in map(day, range(nights)):
        site.put(date, change(site.of(date)))


def listed(call):
    return [
        (each["id"], each["state"], len(each["dates"]))
        for each in json.loads(call("incidents", "--json"))
    ]


def scored_users(site, night):
    return pd.read_parquet(site.store.run_folder(night) / "users.parquet").set_index("user")


def test_time_alone_never_makes_a_fault_normal(site, call):
    plant(site, lambda rows: swapped(rows, 1), 23)
    *lasting, after = site.backfill(NIGHT, day(23))
    assert {
        (night.status, night.incidents[0].id, night.incidents[0].since) for night in lasting
    } == {("drift", f"{NIGHT}-wrong-users", NIGHT)}
    assert len({night.incidents[0].opened_at for night in lasting}) == 1
    assert lasting[-1].incidents[0].nights == 23
    assert after.status == "ok" and listed(call) == [(f"{NIGHT}-wrong-users", "closed", 23)]


def test_a_fault_that_outlasts_the_window_stays_open(site):
    plant(site, lambda rows: swapped(rows, 1), 16)
    nights = site.backfill(NIGHT, day(15), window_days=12)
    assert {night.incidents[0].id for night in nights} == {f"{NIGHT}-wrong-users"}


def test_a_week_at_a_tenth_of_the_rows_is_never_ok(site):
    plant(site, lambda rows: rows[rows["user_id"].str[-1] == "3"], 9)
    nights = site.backfill(NIGHT, day(8))
    assert {night.status for night in nights} <= {"drift", "failed"}
    assert {night.incidents[0].id for night in nights} == {f"{NIGHT}-missing-events"}


def test_a_harmless_lasting_change_is_learnt(site, call):
    def with_impressions(rows):
        shown = [
            rows.assign(item_id=rows["item_id"].sample(frac=1, random_state=n).to_numpy())
            for n in (0, 1)
        ]
        return pd.concat([rows, *shown])

    Path("recdq.yaml").write_text(Path("recdq.yaml").read_text().replace("30", "2"))
    plant(site, with_impressions, 10)
    nights = site.backfill(NIGHT, day(9))
    assert [night.status for night in nights] == ["drift"] * 7 + ["ok"] * 3
    assert listed(call) == [(f"{NIGHT}-other", "accepted", 7)]


def test_mending_the_nights_and_running_them_again_ends_it(site, call):
    plant(site, released, 3)
    site.backfill(NIGHT, day(2))
    (shown,) = json.loads(call("incidents", f"{NIGHT}-changed-item-ids", "--json"))
    assert shown["state"] == "open"
    plant(site, lambda rows: rows, 3)
    assert "3 ok" in call(*shown["commands"]["Once the source is mended"].split()[1:])
    assert listed(call) == [(shown["id"], "mended", 3)]


def test_accepting_releases_the_rows_and_can_be_taken_back(site, call):
    plant(site, released, 4)
    name = site.backfill(NIGHT, day(1))[0].incidents[0].id
    assert not recdq.clean()["n"].str.startswith("bad").any()

    call("incidents", "--accept", name, "--note", "new ids")
    assert listed(call) == [(name, "accepted", 2)]
    assert recdq.clean()["n"].str.startswith("bad").sum() == sum(
        released(site.of(date))["n"].str.startswith("bad").sum() for date in (NIGHT, day(1))
    )
    assert site.run(day(2)).status == "ok"

    call("incidents", "--undo", name)
    assert len(recdq.quarantine(date=NIGHT)) > 0
    assert "nothing to take back" in call("incidents", "--undo", name, code=2)
    assert "no incident" in call("incidents", "--accept", "nonsense", code=2)
    assert site.run(day(2)).incidents[0].id == name


def test_a_rebaseline_accepts_too(site, call):
    plant(site, retried, 4)
    site.backfill(NIGHT, day(1))
    assert str(NIGHT) in call("rebaseline")
    assert listed(call) == [(f"{NIGHT}-duplicate-events", "accepted", 2)]
    assert site.run(day(2)).status == "ok"


def test_quarantined_rows_are_in_no_later_score_or_model(site, call):
    site.put(NIGHT, bots(site.of(NIGHT), 1, lambda rows: [f"p{n:04d}" for n in range(rows)]))
    site.run()
    later = site.run(day(1), skip="structure", models="mostpop", recipes="vanilla")
    site.put(NIGHT, site.of(NIGHT))
    without = site.run(day(1), store="other")
    assert later.rows_quarantined and later.scores == without.scores
    site.put(NIGHT, bots(site.of(NIGHT), 1, lambda rows: [f"p{n:04d}" for n in range(rows)]))
    model = recdq.load_model(site.store.run_folder(later) / "models" / "mostpop.vanilla")
    assert "u99990" not in list(model.users)
    call("score", "--date", day(1), "--out", "out")
    assert "u99990" not in pd.read_parquet("out/users.parquet")["user"].tolist()


def test_a_failed_night_is_held_whole_until_it_is_mended(site):
    rows = site.of(NIGHT)
    site.put(NIGHT, with_more(rows, rows))
    failed = site.run()
    assert [(i.kind, i.quarantined) for i in failed.incidents] == [
        ("duplicate_events", 2 * len(rows))
    ]
    assert len(recdq.quarantine(date=NIGHT)) == 2 * len(rows)
    assert site.run(day(1)).rows_quarantined == 2 * len(rows)
    assert NIGHT not in set(recdq.clean()["timestamp"].dt.date)
    # A late row mends nothing.
    site.put(day(2), pd.concat([site.of(day(2)), rows.head(1).assign(item_id="p0001")]))
    assert site.run(day(2)).rows_quarantined == 2 * len(rows) + 1
    site.put(NIGHT, rows)
    assert site.run(day(3)).rows_quarantined == 0


def test_rows_stay_in_quarantine_when_their_file_is_rewritten_or_ids_come_to_be_hashed(
    site, monkeypatch
):
    site.put(NIGHT, rows := released(site.of(NIGHT)))
    site.run()
    site.put(NIGHT, rows.sample(frac=1, random_state=0))
    assert not recdq.clean()["n"].str.startswith("bad").any()
    monkeypatch.setenv("RECDQ_PRIVACY_KEY", KEY)
    config = json.loads(Path("recdq.yaml").read_text()) | {"privacy": {"hash_ids": True}}
    Path("recdq.yaml").write_text(json.dumps(config))
    assert not recdq.clean()["n"].str.startswith("bad").any()


def test_a_night_that_loses_its_list_of_rows_is_held_whole(site):
    site.put(NIGHT, released(site.of(NIGHT)))
    (site.store.run_folder(site.run()) / "quarantine.parquet").write_bytes(b"rot")
    past._read_held_and_keep.cache_clear()  # as in the next night's process
    assert NIGHT not in set(recdq.clean()["timestamp"].dt.date)


@pytest.mark.parametrize("state", ["open", "accepted"])
def test_an_incident_whose_earlier_nights_are_found_later_is_not_mended(site, call, state):
    plant(site, released, 3)
    site.run(day(2))
    if state == "accepted":
        call("incidents", "--accept", f"{day(2)}-changed-item-ids")
    site.backfill(NIGHT, day(2))
    assert listed(call) == [(f"{NIGHT}-changed-item-ids", state, 3)]


def test_the_clean_window_lacks_a_faults_rows_that_no_stored_night_has_seen(site, caplog):
    def bad_rows():
        return exports.clean(site.settings(), None).to_table().to_pandas()["n"].str.contains("bad")

    plant(site, released, 3)
    site.run(day(2))
    assert not bad_rows().any() and f"also found on {NIGHT}, {day(1)}" in caplog.text
    assert "24 days of the window were never checked" in caplog.text
    rows = pd.read_parquet(site.file(day(2)))
    late = rows[rows["n"].str.startswith("bad")].head(40)
    site.put(
        day(2), pd.concat([rows, late.assign(timestamp=late["timestamp"] - pd.Timedelta("9s"))])
    )
    assert not bad_rows().any()
