import re
import shutil
import threading
from contextlib import contextmanager
from http.client import HTTPConnection

import pytest

from recdq.publish.report.index import file_report
from recdq.publish.server import Server
from recdq.store.folder import DatasetStore
from tests.report.shop import LAST


@contextmanager
def serving(store, host="127.0.0.1"):
    def get(path, **headers):
        connection = HTTPConnection("127.0.0.1", server.server_port)
        connection.request("GET", path, headers=headers)
        with connection.getresponse() as response:
            return response.status, response.read().decode()

    with Server(store, host, 0) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        try:
            yield get
        finally:
            server.shutdown()


@pytest.fixture
def store(shop, tmp_path):
    return shutil.copytree(shop.store, tmp_path / "store")


def test_reports_are_listed_by_dataset_and_date_and_drawn_on_request(store, night_report):
    file_report(DatasetStore(store, "café"), LAST, "analysis", b"an analysis")
    with serving(store) as get:
        analysis, *nights = re.findall('href="(/reports/[^"]+)"', get("/")[1])
        assert get(analysis) == (200, "an analysis")
        assert len(nights) == 13 and nights == sorted(nights, reverse=True)
        assert get(nights[0]) == (200, night_report.read_text())
        status, earlier = get(nights[3])
    assert status == 200 and "<svg" in earlier
    assert str(LAST) not in earlier


def test_nothing_but_reports_is_served(store, tmp_path):
    (outside := tmp_path / "outside.html").write_text("private")
    (store / "shop" / "reports").mkdir()
    (store / "shop" / "reports" / f"{LAST}-analysis.html").symlink_to(outside)
    with serving(store) as get:
        for path in (
            *("../outside.html", "%2e%2e/outside.html", "shop/../../outside.html", "shop/%00"),
            *(f"shop/nights/{LAST}.json", "shop/2024-13-45.html", f"shop/{LAST}-analysis.html"),
        ):
            assert get(f"/reports/{path}")[0] == 404
        assert get("/", Host="elsewhere.example")[0] == 403


def test_a_server_that_others_can_reach_gives_metrics_and_no_reports(store, monkeypatch):
    def bind_to_loopback_anyway(server):
        server.socket.bind(("127.0.0.1", 0))
        server.server_port = server.socket.getsockname()[1]

    monkeypatch.setattr(Server, "server_bind", bind_to_loopback_anyway)
    with serving(store, "0.0.0.0") as get:
        assert [get(path)[0] for path in ("/", f"/reports/shop/{LAST}.html")] == [403, 403]
        assert get("/metrics")[0] == 200
