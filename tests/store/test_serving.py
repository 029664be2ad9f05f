"""Who may see the reports, and what `recdq` itself talks to."""

import os
import sys
from base64 import b64encode

import pytest

from recdq.errors import InputError
from recdq.publish.server import Server
from recdq.storage import bucket
from tests.deploy.processes import REPOSITORY, output
from tests.report.serving import TOKEN, serving
from tests.s3 import running_s3
from tests.store.shop import configure, in_a_bucket, in_a_folder, metric

pytestmark = pytest.mark.slow

REPORT = "/reports/shop/2024-01-20.html"


def password(text):
    return "Basic " + b64encode(f"anyone:{text}".encode()).decode()


def test_only_the_token_shows_a_user(filled, rows):
    everyone = rows["user_id"].dropna().unique()
    wrong = (None, "Bearer", f"Bearer {TOKEN}x", password(TOKEN[:-1]), "Basic é", "Basic a")
    with serving(filled[0], f"{TOKEN}\n", shared=True) as get:
        for right in (f"Bearer {TOKEN}", password(TOKEN)):
            assert REPORT in get("/", right)[1]
            assert any(user in get(REPORT, right)[1] for user in everyone)
        for given in wrong:
            status, _, headers = get(REPORT, given)
            assert (status, headers["WWW-Authenticate"][:5]) == (401, "Basic")
        assert get(f"{REPORT}?token={TOKEN}")[0] == get("/")[0] == 401
        status, metrics, _ = get("/metrics")
    assert status == 200 and "recdq_drift_strength{" in metrics
    assert not any(user in metrics for user in everyone)


@in_a_folder
@pytest.mark.parametrize(
    ("token", "shared", "status"), [("", False, 200), ("", True, 403), (TOKEN, False, 401)]
)
def test_loopback_is_enough_only_while_there_is_no_token(filled, token, shared, status):
    with serving(filled[0], token, shared) as get:
        assert get(REPORT, "Bearer ")[0] == status


@pytest.mark.parametrize("token", ["secret", " "])
def test_a_short_token_is_refused(tmp_path, token):
    with pytest.raises(InputError, match="RECDQ_TOKEN"):
        Server(tmp_path, "127.0.0.1", 0, token)


def test_the_token_opens_nothing_but_reports(filled):
    address, files = filled
    files.write("shop/privacy.json", b"{}")
    paths = [*files.names()[::7], "shop/privacy.json", "shop/../shop/2024-01-20.html", "shop/"]
    with serving(address, TOKEN, shared=True) as get:
        statuses = {
            get(f"{root}/{p}", f"Bearer {TOKEN}")[0] for root in ("", "/reports") for p in paths
        }
    assert statuses == {404}


@in_a_folder
def test_a_link_to_another_file_of_the_store_is_no_report(filled):
    (reports := filled[0] / "shop" / "reports").mkdir()
    (reports / "2024-01-20-analysis.html").symlink_to("../nights/2024-01-20.json")
    with serving(filled[0]) as get:
        assert get("/reports/shop/2024-01-20-analysis.html")[0] == 404


def test_an_empty_prefix_is_ready_and_a_dead_bucket_is_not(tmp_path, monkeypatch):
    with running_s3(tmp_path) as s3, serving(f"s3://{s3.new_bucket(monkeypatch)}/new") as get:
        assert get("/healthz")[0] == 200
        s3.process.kill()
        s3.process.wait()
        assert get("/metrics")[0] == 503


@in_a_bucket
def test_a_scrape_fetches_a_settled_record_once_and_a_changed_one_again(filled, monkeypatch):
    address, files = filled
    monkeypatch.setattr(bucket, "SETTLED_AFTER_SECONDS", -60)
    assert metric(address, "damaged_records") == 0
    fetched, read = [], bucket._read
    monkeypatch.setattr(bucket, "_read", lambda path: fetched.append(path.name) or read(path))
    files.write("shop/nights/2024-01-12.json", b"{")
    assert metric(address, "damaged_records") == 1
    assert {name for name in fetched if name[:4] == "2024"} <= {
        "2024-01-12.json",
        "2024-01-20.json",
    }


@in_a_bucket
def test_a_buckets_pages_name_users_and_follow_a_changed_record(filled, monkeypatch):
    address, files = filled
    monkeypatch.setattr(bucket, "SETTLED_AFTER_SECONDS", -60)
    user = files.table(files.ending("/users.parquet")[-1])["user"].iloc[0]
    with serving(address) as get:
        assert f"User {user}" in get(f"/reports/shop/lookup.html?id={user}")[1]
        assert "Example rows" in get(REPORT)[1]
        assert "19 January 2024: no incident" in get("/")[1]
        files.write("shop/nights/2024-01-19.json", b"{")
        assert "19 January 2024: damaged" in get("/")[1]


def test_nothing_phones_home(rows):
    """Any use of a socket from Python is noted, and refused before it can reach anything."""
    configure("store", skip=["structure"], benchmark={"models": ["mostpop"], "recipes": []})
    code = """if True:
        import sys
        from recdq.cli.app import app
        tried = []
        def refuse(event, arguments):
            if event.startswith("socket.") and event[7:] not in ("__new__", "gethostname", "bind"):
                tried.append(event)
                raise OSError(event)
        sys.addaudithook(refuse)
        for call in ("run --date 2024-01-15", "forget u1", "prune --retention-days 1", "export"):
            app(call.split(), standalone_mode=False)
        import atexit; atexit._run_exitfuncs()
        print("tried:", tried)
    """
    variables = {"PYTHONPATH": str(REPOSITORY), "RECDQ_PRIVACY_KEY": "k" * 32}
    said = output([sys.executable, "-c", code], env=os.environ | variables)
    assert "recdq_benchmark_accuracy{" in said and said.endswith("tried: []\n")
