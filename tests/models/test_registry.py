import subprocess
import sys

import numpy as np
import pyarrow as pa
import pytest

from recdq.errors import InputError, RecdqError
from recdq.models.registry import (
    ModelTooLargeError,
    check_memory,
    create_model,
    model_class,
    model_names,
)
from recdq.models.saved import load_model, save_model
from tests.models.samples import binary, fitted

PLUG_IN = """
from recdq.models.builtin.mostpop import MostPop

class LeastPop(MostPop):
    def score(self, users, history):
        return -super().score(users, history)
"""
ENTRY_POINTS = """
[recdq.models]
leastpop = shop_models:LeastPop
ease = shop_models:LeastPop
missing = shop_models:Gone
stranger = pathlib:Path
"""


@pytest.fixture
def installed_plug_in(tmp_path, monkeypatch):
    (tmp_path / "shop_models.py").write_text(PLUG_IN)
    record = tmp_path / "shop_models-1.0.dist-info"
    record.mkdir()
    (record / "METADATA").write_text("Metadata-Version: 2.1\nName: shop-models\nVersion: 1.0\n")
    (record / "entry_points.txt").write_text(ENTRY_POINTS)
    monkeypatch.syspath_prepend(tmp_path)
    yield
    sys.modules.pop("shop_models", None)


def test_a_plug_in_trains_saves_and_recommends(installed_plug_in, tmp_path):
    assert "leastpop" in model_names()
    train = binary(np.tri(3))
    ids = pa.array(["a", "b", "c"])
    save_model(tmp_path / "saved", "leastpop", fitted("leastpop", train), train, ids, ids)
    assert list(load_model(tmp_path / "saved").recommend(["a"])["item"]) == ["c", "b"]


def test_a_plug_in_cannot_replace_a_built_in_model(installed_plug_in):
    assert model_class("ease").__name__ == "EASE"
    assert model_names().count("ease") == 1


@pytest.mark.parametrize(
    ("name", "params", "message"),
    [
        ("eaze", {}, "no model 'eaze'; choose from .*ease"),
        ("ease", {"lambda": 3}, "no parameter 'lambda'; it takes regularisation, "),
        ("mostpop", {"k": 3}, "it takes none"),
        ("ease", {"regularisation": -1}, "regularisation -1: Input should be greater than 0"),
        ("missing", {}, "did not load from shop_models:Gone"),
        ("stranger", {}, "not a subclass of"),
    ],
)
def test_a_bad_call_gets_one_sentence(installed_plug_in, name, params, message):
    with pytest.raises(InputError, match=message) as caught:
        create_model(name, params, "cpu", 0)
    assert "\n" not in str(caught.value)


def test_listing_models_does_not_import_torch():
    code = "import sys, recdq.models.registry as r; print(*r.model_names(), *sys.modules)"
    words = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert "lightgcn" in words and "torch" not in words


def test_a_model_too_large_is_refused_with_a_remedy_that_works():
    size = (3_000_000, 2_000_000, 1_000_000)
    exact = create_model("ease", {"exact_up_to": 2_000_000}, "cpu", 0)
    message = r"EASE needs about 17,6\d\d\.\d GB .* GB is free on cpu; lower its `exact_up_to`"
    with pytest.raises(ModelTooLargeError, match=message) as caught:
        check_memory(exact, *size)
    assert isinstance(caught.value, RecdqError)
    assert create_model("ease", {}, "cpu", 0).memory(*size) < exact.memory(*size) / 500
    check_memory(exact, 100, 100, 1000)
