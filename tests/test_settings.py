import functools
import re
from pathlib import Path
from urllib.parse import quote

import pytest
import yaml
from hypothesis import given
from hypothesis import strategies as st
from pydantic import BaseModel

from recdq.errors import InputError
from recdq.settings import Settings, load_datasets, load_settings
from recdq.settings.catalogue import OPTIONS
from recdq.settings.manual import with_table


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
        ("seed: 1\nseed: 2", "`seed` a second time on line 2"),
        ("where: Quantity > 0 or", "it is not SQL"),
        ("encoding: klingon", "such as cp1251"),
        ("events: {positive: [like], ignored: [LIKE]}", "two meanings"),
        ("events: {negative: [dislike]}\npositive_above: 0", "takes the place of ratings"),
        ("table: events\nquery: SELECT 1", "not both"),
        ("drift: {slices: [a, b, c, d, e, f]}", "at most 5"),
        ("drift: {max_slices: 51}", "less than or equal to 50"),
    ],
)
def test_a_bad_setting_is_named(text, says):
    write(text)
    with pytest.raises(InputError, match=says):
        load_settings()


@pytest.mark.parametrize(
    ("options", "name"),
    [
        ({"log": "s3://bucket/shop/dt=*/*.parquet"}, "shop"),
        ({"log": "postgresql://me:secret@db:5432/shop?sslmode=require"}, "shop"),
        ({"log": "postgresql://me:secret@db"}, "me-db"),
        ({"log": "postgresql://db/shop", "table": "public.clicks"}, "clicks"),
        ({"log": "python://our.logs:clicks"}, "clicks"),
    ],
)
def test_a_dataset_is_named_after_its_source(options, name):
    assert load_settings(**options).dataset == name


def test_another_table_never_takes_a_configured_dataset_s_name():
    write("dataset: shop\nlog: postgresql://me@db/shop\ntable: clicks")
    assert load_settings(log="postgresql://me:secret@db/shop").dataset == "shop"
    assert load_settings(table="orders").dataset == "orders"


@given(st.text("aZ9@:/?#&= %'", max_size=8), st.booleans())
def test_a_password_in_an_address_is_kept_out_of_the_settings(odd, escaped):
    password = f"Zq81x{odd}Zq81x" if escaped else f"Zq81x{odd.replace('%', '')}Zq81x"
    spelt = quote(password, safe="") if escaped else password
    logs = [f"postgresql://me:{spelt}@db:5432/shop"]
    logs += [f"postgresql://me@db:5432/shop?password={spelt}"] * escaped
    for settings in (load_settings(log=log) for log in logs):
        assert (settings.log, settings.password) == ("postgresql://me@db:5432/shop", password)
        assert "Zq81x" not in f"{settings!r} {settings.model_dump_json()}"


@pytest.mark.parametrize(
    "text",
    [
        "log: [postgresql://me:Zq81x@db/shop]",
        "log: postgresql://me:Zq81x@db/shop: oops",
        "log: postgresql://me:Zq81x@db/shop\ntable: a\nquery: b",
        "store: s3://key:Zq81x@bucket",
        "password: Zq81x",
    ],
)
def test_a_message_about_the_settings_holds_no_password(text):
    write(text)
    with pytest.raises(InputError) as refusal:
        load_settings()
    assert "Zq81x" not in str(refusal.value)


def every_setting(section=Settings, prefix=""):
    for name, field in section.model_fields.items():
        if isinstance(field.default, BaseModel):
            yield from every_setting(type(field.default), f"{prefix}{name}.")
        else:
            yield prefix + name


WORDS = st.sampled_from(["", "none", "a,b", "~nobody/x", "s3://", "x://", "a\0", "x > 1", "/"])
SCALARS = st.none() | st.booleans() | st.integers() | st.floats() | st.dates() | st.text() | WORDS
VALUES = st.recursive(
    SCALARS, lambda inner: st.lists(inner) | st.dictionaries(SCALARS, inner), max_leaves=4
)


@pytest.mark.parametrize("keys", [[*every_setting()], ["log", "store", "table", "datasets"]])
@given(st.data())
def test_any_value_is_refused_in_words_or_survives_being_stored(tmp_path_factory, keys, data):
    *sections, key = data.draw(st.sampled_from(keys)).split(".")
    values = {key: data.draw(VALUES)}
    for section in reversed(sections):
        values = {section: values}
    (path := tmp_path_factory.mktemp("settings") / "recdq.yaml").write_text(yaml.dump(values))
    try:
        found = load_datasets(path)
    except InputError as error:
        assert "\n" not in str(error)
    else:
        for stored in (settings.model_dump_json() for settings in found):
            assert Settings.model_validate_json(stored).model_dump_json() == stored


def test_the_manual_has_every_setting_with_its_flag_and_its_default():
    manual = (Path(__file__).parents[1] / "docs" / "configuration.md").read_text()
    assert manual == with_table(manual), "run `make docs`"
    manual = manual.partition("## Other variables")[0]
    rows = re.findall(r"^\| `([a-z_.]+)` \|([^|]*)\|([^|]*)\|.+\|$", manual, re.MULTILINE)
    assert sorted(key for key, _, _ in rows) == sorted(every_setting())
    flags = {each.key: f"--{option.replace('_', '-')}" for option, each in OPTIONS.items()}
    flags |= {"log": "LOG", "dataset": "--dataset"}
    defaults = Settings(dataset="any").model_dump(mode="json") | {"dataset": None}
    for key, flag, default in rows:
        value = functools.reduce(dict.get, key.split("."), defaults)
        assert flag.strip(" `") == flags.get(key, ""), key
        assert yaml.safe_load(default.strip(" `")) == (None if value in ([], {}) else value), key
