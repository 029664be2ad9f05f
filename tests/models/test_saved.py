import json

import pyarrow as pa
import pytest

from recdq.errors import InputError
from recdq.models.saved import load_model, save_model
from tests.models.samples import binary, fitted

USERS, ITEMS = pa.array(["007", "7", "zoë"]), pa.array(["tea", "01", "jam", "1"])
TRAIN = binary([[1, 0, 0, 0], [1, 1, 1, 1], [1, 0, 1, 0]])


def saved(folder, name="mostpop", **history):
    save_model(folder, name, fitted(name, TRAIN), TRAIN, USERS, ITEMS, **history)
    return load_model(folder)


def test_lists_have_the_original_ids_and_no_seen_item(tmp_path):
    lists = saved(tmp_path).recommend(["007", "7", "zoë"], k=10)
    assert list(lists.columns) == ["user", "rank", "item", "score"]
    assert list(lists.iloc[0]) == ["007", 1, "jam", 2]
    assert list(lists["rank"]) == [1, 2, 3, 1, 2]
    assert lists.groupby("user")["item"].agg(set).to_dict() == {
        "007": {"jam", "01", "1"},
        "zoë": {"01", "1"},
    }


def test_no_users_give_an_empty_frame(tmp_path):
    assert saved(tmp_path).recommend([]).shape == (0, 4)


def test_a_fuller_history_serves_new_users_and_masks_more(tmp_path):
    history = {"history": binary([[0, 2, 0, 0], [1, 0, 1, 1]])}
    history["history_user_ids"] = pa.array(["new", "007"])
    neighbours = saved(tmp_path, "itemknn", **history)
    assert list(neighbours.recommend(["new"], 1).iloc[0]) == ["new", 1, "1", pytest.approx(2)]
    assert list(neighbours.recommend(["007"])["item"]) == ["01"]

    factors = saved(tmp_path, "wmf", **history)
    assert list(factors.recommend(["007"])["item"]) == ["01"]
    assert len(factors.recommend(["zoë"])) == 4
    with pytest.raises(InputError, match="cannot serve user 'new'"):
        factors.recommend(["007", "new"])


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
