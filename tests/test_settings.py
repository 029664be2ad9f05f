from pathlib import Path

import pytest

from recdq.errors import InputError
from recdq.settings import load_datasets, load_settings


def write(text, path="recdq.yaml"):
    Path(path).parent.mkdir(exist_ok=True)
    Path(path).write_text(text)


def test_a_flag_beats_the_environment_which_beats_the_file(monkeypatch):
    write("log: a.csv\nseed: 1\nmin_core: 1\nwindow_days: 1\ncolumns: {user: u, item: i}")
    monkeypatch.setenv("RECDQ_SEED", "2")
    monkeypatch.setenv("RECDQ_MIN_CORE", "2")
    settings = load_settings(seed=3, user="who", models="ease, mostpop")
    assert (settings.window_days, settings.min_core, settings.seed) == (1, 2, 3)
    assert (settings.columns.user, settings.columns.item) == ("who", "i")
    assert settings.benchmark.models == ("ease", "mostpop")


def test_datasets_share_the_top_level_and_paths_start_from_the_file(monkeypatch):
    write("seed: 4\ndatasets:\n  a: {log: a.csv}\n  b: {log: b.csv, seed: 5}", "etc/recdq.yaml")
    monkeypatch.setenv("RECDQ_CONFIG", "etc/recdq.yaml")
    found = [(s.dataset, s.seed, s.log, str(s.store)) for s in load_datasets()]
    assert found == [
        ("a", 4, "etc/a.csv", "etc/recdq-store"),
        ("b", 5, "etc/b.csv", "etc/recdq-store"),
    ]
    with pytest.raises(InputError, match="--dataset"):
        load_settings()


@pytest.mark.parametrize("config", ["datasets: {shop: {log: a.csv}}", "dataset: shop\nlog: a.csv"])
def test_another_log_never_takes_a_configured_dataset_s_name(config):
    write(config)
    assert load_settings(log="./a.csv").dataset == "shop"
    assert load_settings(log="trial.csv.gz").dataset == "trial"
    assert load_settings(dataset="shop", log="moved.csv").dataset == "shop"


@pytest.mark.parametrize(
    ("text", "says"),
    [
        ("windw_days: 3", "unknown setting `windw_days`; did you mean `window_days`"),
        ("models: [ease]", "did you mean `benchmark.models`"),
        ("window_days: 0", "`window_days`.*cannot be 0"),
        ("timezone: London", "Europe/London"),
        ("dataset: ../up", "`dataset`"),
        ("checks: {rating_range: [1, 10]}", "needs positive_above"),
        ("log: [", "not valid YAML"),
        ("- a", "key: value"),
    ],
)
def test_a_bad_setting_is_named(text, says):
    write(text)
    with pytest.raises(InputError, match=says):
        load_settings()
