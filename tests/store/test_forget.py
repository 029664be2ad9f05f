import hashlib
import hmac
import json
import threading
from contextlib import suppress
from pathlib import Path

import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from recdq.errors import InputError
from recdq.night import monitoring, retraining
from recdq.night.monitoring import MONITORING
from recdq.night.run import ErasedError, store_of
from recdq.night.sequence import run_night
from recdq.operations import privacy
from recdq.storage.privacy import keyed_hashes
from recdq.store import erasing
from recdq.store.records import Failure
from tests.store.shop import KEY, configure, in_a_folder, january, metric, results

QUICK = {"skip": ["structure", "benchmark"]}


@pytest.fixture(autouse=True)
def with_a_key(away_from_user_settings, monkeypatch):
    monkeypatch.setenv("RECDQ_PRIVACY_KEY", KEY)


def hashed(user):
    return hmac.new(KEY.encode(), user.encode(), hashlib.sha256).hexdigest()[:32]


def busiest(rows, count=1):
    return rows[rows["timestamp"] > "2024-01-11"]["user_id"].value_counts().index[:count].tolist()


def test_no_file_has_a_trace_of_a_forgotten_user(filled, call):
    address, files = filled
    settings = configure(address)
    (report,), (held,) = files.ending("report.html")[-1:], files.ending("quarantine.parquet")
    listed = files.table(held)["user"].dropna()
    user = next(user for user in listed if user.encode() in files.read(report))
    # What a run that was killed in training, and one that failed, leave behind.
    folder = monitoring.pull(settings, january(18))
    for stage in MONITORING:
        stage(settings, folder)
    retraining.split(settings, folder)
    failure = Failure(date=january(21), stage="score", message=f"KeyError({user!r})", at=0)
    store_of(settings).record_failure(failure)
    assert {Path(name).name for name in files.holding(user)} >= {
        *("users.parquet", "interactions.parquet", "quarantine.parquet", "report.html"),
        *(
            "rows.parquet",
            "history.parquet",
            "night_interactions.parquet",
            "user_ids.parquet",
            "failure.json",
        ),
    }
    assert any("/digests/" in name for name in files.holding(user))
    before = {name: files.table(name) for name in files.ending("/users.parquet")}
    history = call("history", "--json")

    erased = json.loads(call("forget", user, "--json"))["shop"]

    assert files.holding(user) == []
    assert files.ending("weights.safetensors") == []
    assert (erased["models"], erased["unfinished_runs"]) == (4, 1)
    for name, table in before.items():
        others = table[table["user"] != user].reset_index(drop=True)
        pd.testing.assert_frame_equal(files.table(name), others)
    assert call("history", "--json") == history
    assert report in files.names()
    assert (metric(address, "damaged_records"), metric(address, "run_failed")) == (0, 1)


@in_a_folder
@pytest.mark.parametrize("key", ["", KEY], ids=["own key", "user's key"])
@pytest.mark.usefixtures("no_reports")
def test_later_nights_are_those_of_a_log_without_the_user(filled, rows, call, monkeypatch, key):
    address, files = filled
    monkeypatch.setenv("RECDQ_PRIVACY_KEY", key)
    if not key:  # as version 0.1 began a list
        files.write("shop/privacy.json", json.dumps({"own_key": "0" * 64}).encode())
    (user,) = busiest(rows)
    call("forget", user)
    settings = configure(address)
    monitoring.pull(settings, january(19))  # and then killed
    night = run_night(settings, january(18))
    assert files.holding(user, *filter(None, [key])) == []

    theirs = 0
    for file in Path("shop").iterdir():
        day = pd.read_csv(file)
        day[day["user_id"] != user].to_csv(file, index=False)
        theirs += (day["user_id"] == user).sum() * ("2024-01-09" <= file.stem <= "2024-01-18")
    without = run_night(settings, january(18))
    assert results(night) == results(without)
    assert (night.rows_forgotten, without.rows_forgotten) == (theirs, 0)


@in_a_folder
@pytest.mark.usefixtures("no_reports")
def test_a_night_that_lacks_the_key_stops_and_does_not_let_the_user_back(
    filled, rows, call, monkeypatch
):
    monkeypatch.setenv("RECDQ_PRIVACY_KEY", KEY)
    (user,) = busiest(rows)
    call("forget", user)
    for key, complaint in (("", "needs RECDQ_PRIVACY_KEY"), (KEY[::-1], "is not the key")):
        monkeypatch.setenv("RECDQ_PRIVACY_KEY", key)
        assert complaint in call("run", "--date", "2024-01-21", code=2)
        assert complaint in call("forget", "u1", code=2)
    assert metric(filled[0], "run_failed") == 1
    filled[1].write("shop/privacy.json", b"{")
    assert "keeps forgotten users out" in call("run", "--date", "2024-01-20", code=1)
    assert metric(filled[0], "damaged_records") == 1


@in_a_folder
def test_an_unknown_id_deletes_nothing_and_an_empty_one_is_refused(filled, call):
    _, files = filled
    before = {name: content for name, content in files.contents().items() if "/runs/" in name}
    assert "no stored table has such an id" in call("forget", "i00001", "nobody")
    assert before.items() <= files.contents().items()
    assert "no user's" in call("forget", " ", code=2)


@in_a_folder
def test_every_dataset_is_reached_by_an_id_as_a_spreadsheet_writes_it(empty, rows, call):
    address, files = empty
    numbered = rows.dropna().assign(user_id=lambda r: 7_700_000 + r["user_id"].str[1:].astype(int))
    numbered.to_csv("numbered.csv", index=False)
    (user,) = busiest(numbered)
    for name in ("one", "two"):
        settings = configure(address, dataset=name, log="numbered.csv", **QUICK)
        monitoring.pull(settings, january(15))
        run_night(settings, january(15))
    call("forget", f"{user}.0", "--dataset", "one")
    assert {name[:3] for name in files.holding(f">{user}<", f"'{user}'")} == {"two"}
    call("forget", f"{user}.0")
    assert files.holding(f">{user}<", f"'{user}'") == []


@in_a_folder
@pytest.mark.usefixtures("no_reports")
def test_a_table_that_cannot_be_read_is_deleted_and_reported(filled, rows, call):
    address, files = filled
    name = files.ending("/users.parquet")[0]
    files.write(name, files.read(name)[:-100])
    call("forget", *busiest(rows))
    assert name not in files.names()
    assert metric(address, "damaged_records") == 1


@in_a_folder
@pytest.mark.usefixtures("no_reports")
def test_an_interrupted_forget_is_finished_by_the_next(filled, rows, monkeypatch):
    address, files = filled
    store, users, tries = store_of(configure(address)), busiest(rows), 0

    def then_stopping(change):
        def stopping(*arguments):
            change(*arguments)
            raise KeyboardInterrupt

        return stopping

    for name in ("write_whole", "remove_tree"):
        monkeypatch.setattr(erasing, name, then_stopping(getattr(erasing, name)))
    while (tries := tries + 1) < 100:
        with suppress(KeyboardInterrupt):
            privacy.forget(store, users)
            break
    assert 10 < tries < 100 and files.holding(*users) == []


@in_a_folder
def test_forgetting_at_once_puts_nobody_back(filled, rows):
    address, files = filled
    store, users = store_of(configure(address)), busiest(rows, 4)
    (report,) = files.ending("report.html")[-1:]
    (address / report).unlink()
    threads = [threading.Thread(target=privacy.forget, args=(store, [user])) for user in users]
    for step in (threading.Thread.start, threading.Thread.join):
        list(map(step, threads))
    assert files.holding(*users) == []
    assert len(store.privacy().forgotten) == 4


@pytest.mark.parametrize(
    ("empty", "module", "function"),
    [
        ("folder", monitoring, "_new_night"),
        ("folder", monitoring, "score_window"),
        ("folder", retraining.stages, "train"),
        pytest.param("bucket", retraining.stages, "train", marks=pytest.mark.deploy),
    ],
    indirect=["empty"],
)
@pytest.mark.usefixtures("no_reports")
def test_a_run_that_is_under_way_starts_again_without_the_user(
    empty, rows, monkeypatch, module, function
):
    address, files = empty
    settings, (user,) = configure(address, skip=["structure"]), busiest(rows)
    work = getattr(module, function)

    def forgetting_meanwhile(*arguments):
        monkeypatch.setattr(module, function, work)
        privacy.forget(store_of(settings), [user])
        return work(*arguments)

    monkeypatch.setattr(module, function, forgetting_meanwhile)
    night = run_night(settings, january(15))
    assert night.rows_forgotten and night.benchmark
    assert files.holding(user) == []
    assert metric(address, "run_failed") is None


@in_a_folder
def test_a_scheduled_run_that_is_under_way_is_told_why_it_stops(empty, rows):
    settings = configure(empty[0])
    folder = monitoring.pull(settings, january(15))
    privacy.forget(store_of(settings), busiest(rows))
    with pytest.raises(ErasedError, match="run it again"):
        monitoring.validate(settings, folder)


@in_a_folder
def test_hashed_ids_keep_the_measures_and_can_be_forgotten(filled, rows, call, monkeypatch):
    address, files = filled
    plain = files.table(files.ending("/users.parquet")[-1])
    settings = configure(address, dataset="hashed", privacy={"hash_ids": True})
    monkeypatch.delenv("RECDQ_PRIVACY_KEY")
    with pytest.raises(InputError, match="needs RECDQ_PRIVACY_KEY"):
        run_night(settings, january(20))
    monkeypatch.setenv("RECDQ_PRIVACY_KEY", f"{KEY}\n")
    monitoring.pull(settings, january(19))
    night = run_night(settings, january(20))
    everyone = rows["user_id"].dropna().unique()
    assert [name for name in files.holding(*everyone, KEY) if name.startswith("hashed")] == []
    stored = files.table(f"hashed/runs/2024-01-20/{night.run}/users.parquet")
    expected = plain.assign(user=plain["user"].map(hashed)).sort_values("user", ignore_index=True)
    columns = ["user", "n_items", "surprise", "conditional_surprise"]
    stored = stored.sort_values("user", ignore_index=True)
    pd.testing.assert_frame_equal(stored[columns], expected[columns])

    by_id, by_hash = busiest(rows, 2)
    call("forget", by_id, hashed(by_hash), "--dataset", "hashed")
    run_night(
        configure(address, dataset="hashed", privacy={"hash_ids": True}, **QUICK), january(19)
    )
    assert set(files.holding(hashed(by_id), hashed(by_hash))) <= {"hashed/privacy.json"}


@in_a_folder
@pytest.mark.usefixtures("no_reports")
def test_a_night_with_no_rows_or_only_the_forgotten_user_s_has_no_data(filled, call, monkeypatch):
    monkeypatch.setenv("RECDQ_PRIVACY_KEY", KEY)
    settings = configure(filled[0], privacy={"hash_ids": True}, window_days=1)
    call("forget", "lonely")
    pd.read_csv("shop/2024-01-20.csv").assign(user_id="lonely").to_csv("shop/2024-01-20.csv")
    assert {run_night(settings, january(n), replace=True).status for n in (20, 25)} == {"no_data"}


@in_a_folder
def test_user_ids_cannot_be_made_labels(empty):
    with pytest.raises(InputError, match="cannot be a slice"):
        run_night(configure(empty[0], drift={"slices": ["user_id"]}), january(15))


def test_a_hash_is_the_start_of_the_published_hmac():
    """RFC 4231, test case 2."""
    assert keyed_hashes(["what do ya want for nothing?"], "Jefe") == [
        "5bdcc146bf60754e6a042426089575c7"
    ]


@given(st.sets(st.text(), max_size=30))
def test_ids_stay_distinct_and_keys_share_no_hash(ids):
    one, other = set(keyed_hashes(ids, KEY)), set(keyed_hashes(ids, KEY.upper()))
    assert len(one) == len(ids) and not one & other
