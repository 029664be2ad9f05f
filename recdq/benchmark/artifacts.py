"""What users take away from an arm: its model, and the rows that it was trained on."""

from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from recdq.benchmark.fitting import Fit
from recdq.benchmark.histories import cut_out, history, masked
from recdq.benchmark.split import Prepared
from recdq.models.saved import save_model
from recdq.settings import Settings

ROWS = "rows.parquet"


def keep_fit(fit: Fit, model: str, data: Prepared, settings: Settings, folder: Path) -> None:
    """Saved with the history and the mask that it was tested with, so it gives the same lists."""
    folder.mkdir(parents=True, exist_ok=True)
    rows = data.train.take(fit.variant.rows)
    columns = {
        "user": data.user_ids.take(rows.user),
        "item": data.item_ids.take(rows.item),
        "decile": data.segments.decile[rows.user].astype(np.int8),
    }
    pq.write_table(pa.table(columns), folder / ROWS)

    weights = history(data, settings, fit.variant.half_life)
    # A saved model masks every stored entry, so items that are only masked get a weight of 0.
    stored = weights + masked(data, settings, at_test_time=True)
    stored.data = weights[stored.nonzero()]
    users, matrix = np.flatnonzero(np.diff(stored.indptr)), fit.matrix
    ids = data.user_ids.take(matrix.users), data.item_ids.take(matrix.items)
    served = cut_out(stored, users, matrix.items), data.user_ids.take(users)
    save_model(folder, model, fit.model, matrix.csr, *ids, *served)
