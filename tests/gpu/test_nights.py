"""Whole nights on a card that works, on cards that fail, and the checks that come before a fit."""

import datetime as dt
import json
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import psutil
import pytest
import torch

import recdq
from recdq.benchmark import stages
from recdq.errors import RecdqError
from recdq.events.read import read_window
from recdq.events.rows import to_events
from recdq.models.registry import ModelTooLargeError, check_memory, create_model
from recdq.night.run import store_of
from recdq.night.scoring import score_events
from recdq.night.sequence import run_night
from recdq.sources.files import to_day
from tests.benchmark.shop import events_of, settings_of, shop_columns
from tests.measures.test_structure import ratings
from tests.publish.records import read

DAY = dt.date(2024, 1, 20)
MODELS = {"models": ["ease", "lightgcn"], "params": {"lightgcn": {"epochs": 6}}}


def stored_night(shop, **benchmark):
    config = {"structure": {"rank": 8}, "benchmark": {"recipes": ["vanilla"]} | benchmark}
    Path("recdq.yaml").write_text(json.dumps(config))
    run_night(shop(skip=""), DAY)
    return store_of(shop()).night(DAY)


def assert_published(store, device, named, unused):
    works = ("structure", "benchmark")
    assert read(store, "device_info", "work", "device") == {(work, device): 1 for work in works}
    assert read(store, "gpu_unused", "work") == {(work,): unused for work in works}
    report = (store.run_folder(store.night(DAY)) / "report.html").read_text()
    assert f"RMSE_SC ran on the {named}" in report and f"benchmark ran on the {named}" in report
    return report


def measured(events, settings):
    """A night's scores and arms, without its checks, store and report."""
    return score_events(events, settings).scores, *stages.run(events, settings, False, None)[1].arms


def places(device):
    settings = settings_of().model_copy(update={"device": device})
    events = events_of(**shop_columns(users=150, items=80, per_user=20))
    return [(part.device, part.gpu_problem) for part in measured(events, settings)]


@pytest.mark.gpu
def test_a_night_on_the_gpu_says_so_and_agrees_with_the_cpu(gpu, shop):
    night = stored_night(shop, **MODELS)
    scores, arms = night.scores, night.benchmark.arms
    assert [(part.device, part.gpu_problem) for part in (scores, *arms)] == [("cuda", None)] * 3
    assert night.benchmark.recommendation.saved
    assert_published(store_of(shop()), "cuda", "GPU", unused=0)
    settings = shop(skip="", device="cpu")
    on_cpu, *cpu_arms = measured(to_events(read_window(settings, to_day(DAY)).rows), settings)
    assert on_cpu.device == "cpu" and scores.rmse_sc == pytest.approx(on_cpu.rmse_sc, rel=1e-3)
    for arm, cpu_arm, tolerance in zip(arms, cpu_arms, (0.01, 0.2), strict=True):
        # Each device draws its own negatives for LightGCN.
        assert arm.metrics["ndcg@10"] == pytest.approx(cpu_arm.metrics["ndcg@10"], rel=tolerance)


def lacking(*operators):
    return lambda kind: kind.__name__ in operators


FAULTS = {
    "no kernels": ({"lacks": lambda kind: True}, "no kernel image is available"),
    "full": ({"size": 0}, "CUDA out of memory"),
    "small": ({"size": 10_000}, "GB on the GPU, and 0.0 GB is free"),
    "filled later": ({"size": 10_000, "reported_size": 10**11}, "CUDA out of memory"),
    "fails late": ({"lacks": lacking("square", "pow", "topk")}, "no kernel image is available"),
}


@pytest.fixture(params=FAULTS)
def fault(card, request):
    """Spoils the card, and gives the words that should say how."""
    changes, words = FAULTS[request.param]
    vars(card).update(changes)
    return words


def test_a_night_reaches_its_verdict_on_a_card_with_no_kernels(card, shop):
    card.lacks = lambda kind: True
    night = stored_night(shop, models=["ease"])
    assert night.succeeded and night.scores.rmse_sc and night.benchmark.recommendation.saved
    for part in (night.scores, *night.benchmark.arms):
        assert (part.device, part.gpu_problem) == (
            "cpu",
            "The GPU failed with AcceleratorError: CUDA error: no kernel image is available for "
            "execution on the device.",
        )
    assert "no kernel image" in assert_published(store_of(shop()), "cpu", "CPU", unused=1)


def test_auto_leaves_a_bad_card_and_says_why(fault, caplog):
    assert [(device, fault in why) for device, why in places("auto")] == [("cpu", True)] * 2
    assert "RMSE_SC runs on the CPU" in caplog.text
    assert "ease.vanilla runs on the CPU" in caplog.text


def test_the_python_functions_leave_a_bad_card_unless_it_was_named(fault):
    with pytest.raises(RecdqError, match=f"{fault}.*; pass --device auto or cpu"):
        recdq.structural_complexity(ratings(), rank=8, device="cuda")
    found, expected = (
        recdq.interaction_complexity(ratings(), rank=8, device=device) for device in ("auto", "cpu")
    )
    assert np.corrcoef(found, expected)[0, 1] > 0.999


@pytest.mark.parametrize(
    ("device_file", "setting", "noticed"),
    [("nvidia0", "auto", True), ("nvidia0", "cpu", False), ("null", "auto", False)],
)
def test_a_job_that_was_given_a_card_and_cannot_see_it_says_so(
    tmp_path, monkeypatch, device_file, setting, noticed
):
    (tmp_path / device_file).touch()
    monkeypatch.setattr("recdq.runtime.devices.DEVICE_FILES", tmp_path)
    monkeypatch.setattr(torch.cuda, "is_available", lambda: False)
    for device, problem in places(setting):
        assert device == "cpu" and ("sees no GPU" in problem if noticed else problem is None)


@pytest.mark.parametrize(
    ("name", "size"),
    [
        *((name, (5_000_000, 20_000, 100_000_000)) for name in ("bpr", "wmf", "itemknn")),
        *((name, (500_000, 24_000, 60_000_000)) for name in ("ease", "lightgcn", "multivae")),
    ],
)
def test_a_large_card_does_not_excuse_a_small_host(card, monkeypatch, name, size):
    model = create_model(name, {}, "cuda", 0)
    monkeypatch.setattr(psutil, "virtual_memory", lambda: SimpleNamespace(available=2e9))
    with pytest.raises(ModelTooLargeError, match=r"but 2\.0 GB is free on cpu"):
        check_memory(model, *size)
    check_memory(model, 1000, 1000, 10_000)


def test_a_card_needs_room_to_rank_as_well_as_to_fit(card):
    card.size = 10**9
    with pytest.raises(RecdqError, match=r"needs about 1\.\d GB"):
        check_memory(create_model("mostpop", {}, "cuda", 0), 10_000, 10_000, 100_000)
