"""The store keeps every analysis and study, however many a day has."""

import datetime as dt
import re
from concurrent.futures import ThreadPoolExecutor

import pandas as pd
import pytest

from recdq.publish.report.index import file_report, find_report, index
from recdq.store.folder import DatasetStore
from tests.benchmark.shop import shop_columns
from tests.night.calling import call  # noqa: F401

DAY = dt.date(2024, 1, 20)


def served(store):
    links = re.findall('href="(/reports/[^"]+)"', index(store).decode())
    return {link: find_report(store, link) for link in links}


@pytest.mark.parametrize("command", ["analyze", "study sampling --shares 0.5"])
def test_a_second_report_leaves_the_first_at_its_address(call, tmp_path, command):  # noqa: F811
    log = pd.DataFrame(shop_columns(users=60, items=80, per_user=20))
    log.assign(timestamp=log.pop("day") * 86_400).to_csv("shop.csv", index=False)
    for model in ("mostpop", "ease"):
        call(*command.split(), "shop.csv", "--models", model, "--out", model, "--store", "store")
    first, second = ((tmp_path / out / "report.html").read_bytes() for out in ("mostpop", "ease"))
    addresses = {html: link for link, html in served(tmp_path / "store").items()}
    assert addresses.keys() == {first, second} and first != second
    assert re.fullmatch(r"/reports/shop/[-\d]{10}-(analysis|sampling)\.html", addresses[first])


def test_reports_filed_at_once_are_all_kept_and_a_repeat_is_kept_once(tmp_path):
    store, reports = DatasetStore(tmp_path, "shop"), [b"%d" % n for n in range(12)]
    with ThreadPoolExecutor(6) as pool:
        list(pool.map(lambda html: file_report(store, DAY, "analysis", html), 2 * reports))
    assert sorted(served(tmp_path).values()) == sorted(reports)
