"""The server's addresses, and who gets what."""

import re
import shutil
import socket

import pytest

from recdq.publish.report.index import file_report
from recdq.publish.server import Server
from recdq.store.folder import DatasetStore
from tests.report.serving import TOKEN, serving
from tests.report.shop import LAST

PAGES = [
    *("/", "/reports", "/reports/"),
    *(f"/reports/shop/{name}.html" for name in (LAST, f"files/{LAST}", "history", "lookup")),
    f"/reports/shop/incidents/{LAST}-wrong-users.html",
]


@pytest.fixture
def store(shop, tmp_path):
    return shutil.copytree(shop.store, tmp_path / "store")


def test_every_link_leads_to_a_page_and_every_night_is_reached(store):
    file_report(DatasetStore(store, "café"), LAST, "analysis", b"an analysis")
    pages, waiting = {}, ["/"]
    with serving(store) as get:
        while waiting:
            if (path := waiting.pop()) not in pages:
                status, pages[path], _ = get(path)
                assert status == 200, path
                waiting += re.findall('(?:href|action)="(/[^"]*)"', pages[path])
    assert pages[f"/reports/caf%C3%A9/{LAST}-analysis.html"] == "an analysis"
    nights = {f"/reports/shop/{file.stem}.html" for file in (store / "shop/nights").iterdir()}
    assert len(nights) == 13 and nights | set(PAGES) - {"/reports/"} <= pages.keys()


def test_nothing_but_pages_is_served(store, tmp_path):
    (outside := tmp_path / "outside.html").write_text("private")
    (store / "shop" / "reports").mkdir()
    (store / "shop" / "reports" / f"{LAST}-analysis.html").symlink_to(outside)
    with serving(store) as get:
        for path in (
            *("../outside.html", "%2e%2e/outside.html", "shop/../../outside.html", "shop/%00"),
            *(f"shop/nights/{LAST}.json", "shop/2024-13-45.html", f"shop/{LAST}-analysis.html"),
            *("shop/incidents/x.html", "shop/files/history.html", "other/history.html"),
        ):
            status, page, _ = get(f"/reports/{path}")
            assert status == 404 and 'href="/reports"' in page


@pytest.mark.parametrize(
    ("token", "shared", "host", "status"),
    [
        ("", False, "localhost:1", 200),
        ("", False, "elsewhere.example", 403),
        ("", True, "localhost", 403),
        (TOKEN, False, "localhost", 401),
    ],
)
def test_every_page_follows_the_rule_on_who_sees_ids(shop, token, shared, host, status):
    with serving(shop.store, token, shared) as get:
        replies = [get(path, Host=host) for path in PAGES]
        assert get("/metrics", Host=host)[0] == 200
    assert {reply[0] for reply in replies} == {status}
    assert {reply[2]["Cache-Control"] for reply in replies} == {"no-store"}
    assert all(("shop" in reply[1]) == (status == 200) for reply in replies)


def test_a_server_that_others_can_reach_is_not_private(tmp_path, monkeypatch):
    monkeypatch.setattr(socket.socket, "getsockname", lambda _: ("0.0.0.0", 1))
    with Server(tmp_path, "127.0.0.1", 0) as server:
        assert not server.is_private


def test_it_answers_head_and_changes_nothing(store):
    before = {file: file.stat().st_mtime_ns for file in store.rglob("*")}
    with serving(store) as get:
        for path in ("/healthz", "/metrics", *PAGES):
            assert get(path, method="HEAD")[:2] == (200, "")
            assert get(path, method="POST")[0] == 405
    assert {file: file.stat().st_mtime_ns for file in store.rglob("*")} == before


def test_a_lost_store_is_not_shown_as_an_empty_one(store):
    with serving(store) as get:
        shutil.rmtree(store / "shop")
        assert "no nights yet" in get("/")[1]
        store.rmdir()
        status, page, _ = get("/")
    assert status == 503 and "The store cannot be read" in page


def test_a_page_follows_the_store_as_it_changes(store):
    record = store / "shop" / "nights" / f"{LAST}.json"
    whole = record.read_bytes()
    with serving(store) as get:
        for content, state in ((whole, "incident"), (b"{", "damaged"), (whole, "incident")):
            record.write_bytes(content)
            assert f'aria-label="{LAST.day} {LAST:%B %Y}: {state}"' in get("/")[1]
        record.write_text('{"format_version": 99}')
        assert "upgrade recdq" in get("/")[1]
        assert "upgrade recdq" in get(f"/reports/shop/{LAST}.html")[1]
        assert get("/reports/shop/history.html")[0] == 200
