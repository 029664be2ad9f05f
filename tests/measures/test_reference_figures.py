"""Figures from independent NumPy and SciPy readings of the equations on public logs."""

import numpy as np
import pandas as pd
import pytest

import recdq
from recdq.events import read_events
from recdq.matrix.entries import merge_repeats
from recdq.measures.structure import Structure
from recdq.settings import load_settings


@pytest.mark.parametrize(
    ("log", "counts", "surprise", "conditional", "slope", "r_squared"),
    [
        ("ml-100k.inter", (938, 1008, 54_413), 2.2522, 1.4963, 0.560, 0.650),
        ("ml-1m-untimed.csv.gz", (6034, 3125, 574_376), 2.5167, 1.6465, 0.581, 0.804),
    ],
)
def test_coherence(real_logs, log, counts, surprise, conditional, slope, r_squared):
    summary = recdq.score(real_logs / log, skip="structure").summary
    assert (summary["users"], summary["items"], summary["interactions"]) == counts
    assert summary["mean_surprise"] == pytest.approx(surprise, abs=5e-5)
    assert summary["mean_conditional_surprise"] == pytest.approx(conditional, abs=5e-5)
    assert (summary["slope"], summary["r_squared"]) == pytest.approx((slope, r_squared), abs=5e-4)


@pytest.mark.parametrize(
    ("log", "rmse", "rmse_sc", "d_sc", "d_spec"),
    [
        ("ml-100k.inter", (1.945, 0.009), (1.187, 0.003), 2.63, 0.028),
        ("ml-1m-untimed.csv.gz", (2.054, 0.002), (1.044, 0.001), 6.40, 0.019),
        ("online-retail", (0.599, 0.001), (1.122, 0.001), 1.51, 0.038),
    ],
)
def test_structure(real_logs, tmp_path, log, rmse, rmse_sc, d_sc, d_spec):
    path = real_logs / log
    if path.is_dir():
        rows = pd.concat(pd.read_csv(file, dtype={"StockCode": str}) for file in path.iterdir())
        path = tmp_path / "purchases.csv"
        rows[rows["Quantity"] > 0].to_csv(path)
    entries = merge_repeats(read_events(load_settings(log=path)))
    draws = Structure(entries.to_matrix(rated=True).csr, 50).dataset(0, 0.1, 0.7, entries.time, 6)
    mean = pd.DataFrame(map(vars, draws)).mean()
    # Both sides are means of six draws; the reference is given with the deviation of one draw.
    for name, (expected, deviation) in {"rmse": rmse, "rmse_sc": rmse_sc}.items():
        assert mean[name] == pytest.approx(expected, abs=3 * deviation * np.sqrt(2 / 6) + 5e-4)
    assert (mean["d_sc"], mean["d_spec"]) == pytest.approx((d_sc, d_spec), rel=0.03)
