import shutil

import pytest
from pyarrow import fs

from recdq.night.sequence import backfill, run_night
from tests.night.calling import call  # noqa: F401
from tests.s3 import bucket, s3_server  # noqa: F401
from tests.store.shop import SLOW_BUCKET, Files, configure, january, write_shop


@pytest.fixture(scope="session")
def made_shop(tmp_path_factory):
    """Nights 9 to 20, of which the last two have models and the last drifts."""
    folder = tmp_path_factory.mktemp("made")
    rows = write_shop(folder)
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(folder)
        list(backfill(configure("store", skip=["benchmark"]), january(9), january(18)))
        nights = [run_night(configure("store"), january(day)) for day in (19, 20)]
    assert nights[-1].status == "drift"
    return folder, rows


@pytest.fixture
def no_reports(monkeypatch):
    """Drawing one takes ten times as long as the rest of a night."""
    for module in ("night.run", "operations.privacy"):
        monkeypatch.setattr(f"recdq.{module}.write_night_report", lambda *_: None)


@pytest.fixture
def rows(made_shop, tmp_path):
    """The shop's log is then in the current folder."""
    shutil.copytree(made_shop[0] / "shop", tmp_path / "shop")
    return made_shop[1]


@pytest.fixture(params=["folder", SLOW_BUCKET])
def empty(request, rows, tmp_path):
    """The address of a store that does not exist yet, and its files. recdq.yaml names it."""
    if request.param == "folder":
        address, files = tmp_path / "store", Files(fs.LocalFileSystem(), str(tmp_path / "store"))
    else:
        root = f"{request.getfixturevalue('bucket')}/team a/recdq"
        address = f"s3://{root}"
        files = Files(request.getfixturevalue("s3_server").filesystem(), root)
    configure(address)
    return address, files


@pytest.fixture
def filled(empty, made_shop):
    """The same, with the made shop's nights."""
    address, files = empty
    if isinstance(address, str):
        made = Files(fs.LocalFileSystem(), str(made_shop[0] / "store"))
        for name, content in made.contents().items():
            if not name.endswith("lock"):
                files.write(name, content)
    else:
        shutil.copytree(made_shop[0] / "store", address)
    return address, files
