import datetime as dt
import json
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from itertools import islice
from pathlib import Path

import pandas as pd
import pytest

from recdq.errors import InputError
from recdq.night import monitoring, retraining
from recdq.night.run import store_of
from recdq.night.sequence import backfill, run_night
from recdq.store.marking import accept_new_normal, mark_dates


def january(day):
    return dt.date(2024, 1, day)


def results(night):
    return night.model_dump(include={"status", "reason", "intake", "checks", "scores", "drift"})


def files_in(folder):
    return {
        path: path.read_bytes()
        for path in Path(folder).rglob("*")
        if path.is_file() and "digests" not in str(path)
    }


def test_a_night_is_stored_with_its_tables_settings_and_models(shop):
    settings = shop(skip="", models="mostpop,ease", seed=5)
    night = run_night(settings, january(20))
    store = store_of(settings)
    assert store.night(january(20)) == night
    assert (night.format_version, night.seed, night.settings["window_days"]) == (1, 5, 14)
    assert [*night.stage_seconds] == [
        "pull",
        "validate",
        "drift",
        "publish",
        "score",
        "split",
        "train",
    ]
    folder = store.run_folder(night)
    assert len(pd.read_parquet(folder / "users.parquet")) == night.scores.users
    assert len(pd.read_parquet(folder / "interactions.parquet")) == night.scores.interactions
    recipes = set(pd.read_parquet(folder / "benchmark.parquet")["recipe"])
    assert recipes == {"vanilla", "trending", "coherent", "sc-low", "random"}
    assert (folder / "models" / "ease.vanilla").is_dir()
    assert not (folder / "work").exists()


def test_a_backfill_gives_each_night_s_own_results(shop):
    Path("shop/2024-01-13.csv").unlink()
    pd.read_csv("shop/2024-01-10.csv").head(40).to_csv(
        "shop/2024-01-19.csv", mode="a", header=False, index=False
    )
    together = list(backfill(shop(store="together"), january(1), january(26)))
    alone = [run_night(shop(store="alone"), january(day)) for day in range(1, 27)]
    assert [*map(results, together)] == [*map(results, alone)]
    assert (together[12].status, together[-1].status) == ("no_data", "ok")


def test_no_result_depends_on_the_order_of_rows_or_files(shop, shop_rows):
    shop_rows.sample(frac=1, random_state=0).to_parquet("shuffled.parquet")
    tables = []
    for log in ("shop", "shuffled.parquet"):
        settings = shop(log=log, skip="", models="ease", recipes="sc-low,random")
        folder = store_of(settings).run_folder(run_night(settings, january(20)))
        names = ("users", "interactions", "benchmark")
        tables.append([pd.read_parquet(folder / f"{name}.parquet") for name in names])
    for one, other in zip(*tables, strict=True):
        pd.testing.assert_frame_equal(
            *(t.drop(columns="fit_seconds", errors="ignore") for t in (one, other))
        )


def test_an_interrupted_backfill_resumes_and_a_finished_one_runs_again(shop):
    span = (shop(), january(10), january(14))
    begun = [night.run for night in islice(backfill(*span), 3)]
    resumed = [night.run for night in backfill(*span)]
    assert (resumed[:3], len(resumed)) == (begun, 5)
    assert not {night.run for night in backfill(*span)} & set(resumed)


@pytest.mark.parametrize("content", [b"user_id,timestamp\n1,2024-01-12\n", b"\0\1"])
def test_a_backfill_carries_on_past_a_bad_file(shop, content):
    Path("shop/2024-01-12.csv").write_bytes(content)
    before, bad, after = backfill(shop(), january(11), january(13))
    assert (before.status, bad.status, after.status) == ("warming_up", "failed", "warming_up")
    assert after.intake.broken_files == ["shop/2024-01-12.csv"]


def test_a_bad_file_that_nobody_was_told_of_is_not_passed_over(shop):
    Path("shop/2024-01-12.csv").write_bytes(b"\0\1")
    with pytest.raises(InputError, match=r"2024-01-12\.csv"):
        run_night(shop(), january(14))


def test_a_rerun_replaces_the_night_and_leaves_nothing_behind(shop):
    run_night(shop(), january(20))
    second = run_night(shop(min_core=3), january(20))
    assert list(store_of(shop()).nights()) == [second]
    assert [path.name for path in Path("store/shop/runs/2024-01-20").iterdir()] == [second.run]


def test_a_rerun_that_cannot_read_its_log_loses_nothing(shop):
    run_night(shop(), january(20))
    stored = files_in("store")
    Path("shop/2024-01-20.csv").write_bytes(b"\0")
    for settings in (shop(), shop(user="nobody"), shop(log="elsewhere")):
        with pytest.raises(InputError):
            run_night(settings, january(20))
    assert files_in("store") == stored


def test_a_rerun_is_invisible_until_it_has_scores_too(shop):
    first = run_night(shop(), january(20))
    folder = monitoring.pull(shop(min_core=3), january(20))
    for stage in (monitoring.validate, monitoring.drift, monitoring.publish):
        stage(shop(min_core=3), folder)
        assert store_of(shop()).night(january(20)) == first
    monitoring.score(shop(min_core=3), folder)
    assert store_of(shop()).night(january(20)).run == folder.name


def test_runs_of_one_night_at_once_leave_one_whole_night(shop):
    call = [
        sys.executable,
        "-m",
        "recdq",
        "run",
        "shop",
        "--store",
        "store",
        "--date",
        "2024-01-20",
    ]
    calls = [[*call, "--skip", "structure,benchmark", "--min-core", core] for core in "35"]
    with ThreadPoolExecutor() as pool:
        assert 0 in [done.returncode for done in pool.map(subprocess.run, calls)]
    (night,) = store_of(shop()).nights()
    users = pd.read_parquet(store_of(shop()).run_folder(night) / "users.parquet")
    assert users["n_items"].min() == night.settings["min_core"]


def test_a_failed_night_is_published_and_trains_nothing(shop):
    rows = pd.read_csv("shop/2024-01-20.csv")
    pd.concat([rows, rows]).to_csv("shop/2024-01-20.csv", index=False)
    night = run_night(shop(skip="", models="mostpop"), january(20))
    assert (night.status, night.scores, night.benchmark) == ("failed", None, None)
    assert [check.name for check in night.checks if not check.passed] == ["repeats"]


def test_a_failed_benchmark_leaves_the_monitoring_result_and_is_reported(shop):
    settings = shop(skip="structure", models="mostpop")
    folder = monitoring.pull(settings, january(20))
    for stage in monitoring.MONITORING:
        stage(settings, folder)
    (folder / "work" / "benchmark").write_text("a file where the scratch folder should go")
    with pytest.raises(OSError, match="benchmark"):
        retraining.split(settings, folder)
    store = store_of(settings)
    assert (store.night(january(20)).status, store.failure().stage) == ("ok", "split")
    run_night(shop(), january(19))
    assert store.failure() is not None
    run_night(shop(), january(21))
    assert store.failure() is None


def test_a_window_too_small_to_measure_has_no_scores(shop):
    night = run_night(shop(min_core=500, skip=""), january(20))
    assert (night.status, night.scores, night.benchmark) == ("ok", None, None)
    assert "--min-core" in night.scores_note


def test_nights_reuse_tuning_but_never_from_their_future(shop):
    settings = shop(skip="structure", models="ease", recipes="random", trials=2)
    retraining.tune(settings, january(20))
    arms = [run_night(settings, january(day)).benchmark.arms for day in (19, 21)]
    assert [[arm.tuned for arm in night] for night in arms] == [[False, False], [True, True]]


def test_only_the_latest_nights_keep_their_models(shop):
    list(
        backfill(
            shop(skip="structure", models="mostpop", recipes="vanilla"), january(18), january(21)
        )
    )
    assert sorted(p.parts[3] for p in Path("store").glob("shop/runs/*/*/models")) == [
        "2024-01-20",
        "2024-01-21",
    ]
    assert len(list(Path("store").glob("shop/runs/*/*/benchmark.parquet"))) == 4


def test_marks_and_new_normals_change_later_verdicts(shop):
    for day in (24, 25, 26):
        rows = pd.read_csv(path := f"shop/2024-01-{day}.csv")
        pd.concat([rows, rows.iloc[::2]]).to_csv(path, index=False)
    *_, first, second = backfill(shop(), january(1), january(25))
    assert [night.drift.alerts[0].signal for night in (first, second)] == ["repeat_share"] * 2
    store = store_of(shop())
    assert len(pd.read_parquet(store.run_folder(second) / "quarantine.parquet")) > 0
    mark_dates(store, [january(26)], "a known replay")
    assert "marked" in run_night(shop(), january(26)).reason
    mark_dates(store, [january(26)], None)
    assert run_night(shop(), january(26)).drift.streak == 3
    assert accept_new_normal(store, None).since == january(24)
    assert run_night(shop(), january(26)).status == "ok"


def test_a_damaged_night_is_passed_over_and_a_newer_store_is_refused(shop):
    list(backfill(shop(), january(18), january(20)))
    Path("store/shop/nights/2024-01-19.json").write_text("{")
    damaged = []
    assert [night.date.day for night in store_of(shop()).nights(damaged=damaged)] == [20, 18]
    assert "2024-01-19.json is damaged" in damaged[0]
    assert run_night(shop(), january(19)).scores
    newer = json.dumps({"format_version": 2})
    Path("store/shop/nights/2024-01-20.json").write_text(newer)
    with pytest.raises(InputError, match="upgrade recdq"):
        run_night(shop(), january(20))
    assert Path("store/shop/nights/2024-01-20.json").read_text() == newer
