from unittest.mock import patch

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

from recdq.events.coded import Events
from recdq.matrix.entries import merge_repeats


@pytest.mark.parametrize("key_bits", [63, 0], ids=["places in the key", "too wide for that"])
@pytest.mark.parametrize("block", [1, 7, 10_000])
def test_repeats_merge_as_in_pandas_wherever_the_blocks_end(block, key_bits):
    rng = np.random.default_rng(0)
    rows = pd.DataFrame(rng.integers(16, size=(900, 4), dtype=np.int32), columns=[*"uitr"])
    ids = pa.array([f"{n:02}" for n in range(16)])
    user, item, time, rating = rows.to_numpy().T
    events = Events(user, item, ids, ids, time.astype(np.int64) - 8, rating=rating.astype("f4"))
    with patch.multiple("recdq.matrix.entries", _BLOCK=block, _KEY_BITS=key_bits):
        merged = merge_repeats(events)
    expected = rows.sort_values(["t", "r"]).groupby(["u", "i"]).agg({"t": "first", "r": "last"})
    found = np.column_stack([merged.user, merged.item, merged.time + 8, merged.rating])
    assert found.tolist() == expected.reset_index().to_numpy().tolist()
