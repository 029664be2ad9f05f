import json

import numpy as np
import pyarrow as pa
import pytest

from recdq.errors import InputError
from recdq.models.registry import model_names
from recdq.models.saved import load_model, save_model
from tests.models.samples import binary, fitted

USERS, ITEMS = pa.array(["007", "7", "zoë"]), pa.array(["tea", "01", "jam", "1"])
TRAIN = binary([[1, 0, 0, 0], [1, 1, 1, 1], [1, 0, 1, 0]])


def saved(folder, name="mostpop", **history):
    save_model(folder, name, fitted(name, TRAIN), TRAIN, USERS, ITEMS, **history)
    return load_model(folder)


def test_lists_have_the_original_ids_and_no_seen_item(tmp_path):
    lists = saved(tmp_path).recommend(["007", "7", "zoë"], k=10)
    assert list(lists.columns) == ["user", "rank", "item", "score", "fallback"]
    assert list(lists.iloc[0]) == ["007", 1, "jam", 2, False]
    assert list(lists["rank"]) == [1, 2, 3, 1, 2]
    assert lists.groupby("user")["item"].agg(set).to_dict() == {
        "007": {"jam", "01", "1"},
        "zoë": {"01", "1"},
    }


def test_no_users_give_an_empty_frame(tmp_path):
    assert saved(tmp_path).recommend([]).shape == (0, 5)


def test_a_fuller_history_serves_new_users_and_masks_more(tmp_path):
    history = {"history": binary([[0, 2, 0, 0], [1, 0, 1, 1]])}
    history["history_user_ids"] = pa.array(["new", "007"])
    neighbours = saved(tmp_path, "itemknn", **history)
    assert list(neighbours.recommend(["new"], 1).iloc[0, :4]) == ["new", 1, "1", pytest.approx(2)]
    assert list(neighbours.recommend(["007"])["item"]) == ["01"]

    factors = saved(tmp_path, "wmf", **history)
    assert list(factors.recommend(["007"])["item"]) == ["01"]
    assert len(factors.recommend(["zoë"])) == 4
    new = factors.recommend(["007", "new"], 3).query("fallback")
    assert (set(new.user), list(new.item)) == ({"new"}, ["tea", "jam", "1"])


@pytest.mark.parametrize("name", ["ease", "wmf"])
def test_unknown_users_get_the_best_sellers_marked_and_change_no_other_list(tmp_path, name):
    model = saved(tmp_path, name, sales=np.array([1, 9, 2, 5], "f4"))
    lists = model.recommend(["who", "007", 12], k=2)
    assert list(lists.user) == ["who", "who", "007", "007", "12", "12"]
    assert list(lists.item[lists.fallback]) == ["01", "1"] * 2
    assert list(lists.item[~lists.fallback]) == list(model.recommend("007", k=2).item)


def test_a_boost_is_saved_under_a_name_that_older_releases_refuse(tmp_path):
    history = {"history": binary([[0, 1, 0, 0]]), "history_user_ids": USERS[:1]}
    plain = saved(tmp_path, **history).recommend("007")
    boosted = saved(tmp_path, **history, boost=np.array([1, 1, 3, 1], "f4"))
    assert (list(plain.item), boosted.name) == (["tea", "jam", "1"], "mostpop")
    assert list(boosted.recommend("007").item) == ["jam", "tea", "1"]
    assert json.loads((tmp_path / "model.json").read_text())["model"] not in model_names()


def test_ids_must_fit_the_matrix(tmp_path):
    with pytest.raises(InputError, match=r"shape \(1, 4\) was given ids for 3 users"):
        saved(tmp_path, history=TRAIN[:1])


def test_only_formats_that_hold_no_code_are_written(tmp_path):
    saved(tmp_path, "multivae")
    assert {path.suffix for path in tmp_path.iterdir()} == {".json", ".parquet", ".safetensors"}


def test_another_format_version_is_refused(tmp_path):
    saved(tmp_path)
    manifest = tmp_path / "model.json"
    manifest.write_text(json.dumps(json.loads(manifest.read_text()) | {"format_version": 2}))
    with pytest.raises(InputError, match="saved in format 2"):
        load_model(tmp_path)


@pytest.mark.parametrize("file", ["model.json", "weights.safetensors", "history.parquet"])
def test_a_cut_or_missing_file_is_an_input_error(tmp_path, file):
    saved(tmp_path)
    path = tmp_path / file
    for damage in (lambda: path.write_bytes(path.read_bytes()[:20]), path.unlink):
        damage()
        with pytest.raises(InputError, match="does not hold a whole saved model"):
            load_model(tmp_path)
