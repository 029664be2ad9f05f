import shutil
from urllib.error import HTTPError

import pytest

from tests.publish.stack import get, parse, recdq


def refusal(address, path):
    with pytest.raises(HTTPError) as error:
        get(address, path)
    return error.value.code


def test_it_listens_on_loopback_only_and_a_taken_port_is_a_bad_call(stopped_shop, stack):
    address = stack.serve(stopped_shop.store)
    sockets = stack.processes[address].net_connections()
    assert [f"{s.laddr.ip}:{s.laddr.port}" for s in sockets if s.status == "LISTEN"] == [address]
    assert get(address, "/healthz") == "ok\n"
    assert refusal(address, "/metric") == 404
    port = address.partition(":")[2]
    assert "--port" in recdq("serve", "--store", stopped_shop.store, "--port", port, code=2).stderr


def test_it_follows_the_store_as_that_is_damaged_lost_and_restored(stopped_shop, shop, stack):
    address = stack.serve(shop.store)

    def value(name):
        return next(s.value for s in parse(get(address, "/metrics")) if s.name == f"recdq_{name}")

    latest = value("night_timestamp_seconds")
    (shop.store / "shop" / "nights" / f"{shop.ago(3)}.json").write_text("{")
    assert (value("damaged_records"), value("night_timestamp_seconds")) == (1, latest - 86_400)
    shutil.rmtree(shop.store)
    assert (refusal(address, "/metrics"), refusal(address, "/healthz")) == (503, 503)
    shutil.copytree(stopped_shop.store, shop.store)
    assert (value("damaged_records"), value("night_timestamp_seconds")) == (0, latest)


def test_it_will_not_start_on_a_missing_store():
    assert "no store at" in recdq("serve", "--store", "missing", "--port", 0, code=2).stderr
