import datetime as dt

import pytest

from recdq.operations.shop import shop_log
from recdq.settings import load_settings
from tests.night.calling import call  # noqa: F401


@pytest.fixture(scope="session")
def shop_rows():
    return shop_log(dt.date(2024, 1, 1), 26, seed=3, visitors=80, items=150)


@pytest.fixture
def shop(tmp_path, shop_rows):
    """Settings for a folder of daily files, 2024-01-01 to 2024-01-26."""
    (tmp_path / "shop").mkdir()
    for date, rows in shop_rows.groupby(shop_rows["timestamp"].dt.date):
        rows.to_csv(tmp_path / "shop" / f"{date}.csv", index=False)

    def settings(**options):
        usual = {"log": "shop", "store": "store", "window_days": 14, "skip": "structure,benchmark"}
        return load_settings(**usual | options)

    return settings
