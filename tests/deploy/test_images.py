"""The Dockerfiles, built by buildah on stand-ins for their base images. Needs root."""

import datetime as dt
import json
import os
import shutil
import ssl
from pathlib import Path

import pyarrow as pa
import pytest

from recdq.operations.shop import shop_log
from recdq.store.folder import DatasetStore
from tests.airflow.nights import write_shop
from tests.deploy.processes import REPOSITORY, output
from tests.logs.postgres import PASSWORD, postgres, postgres_server  # noqa: F401

pytestmark = pytest.mark.deploy
# What the Airflow image takes from Airflow's own: a user, a home, and Airflow in a virtualenv.
AIRFLOW_STAND_IN = """
FROM debian
RUN useradd --uid 50000 --gid 0 --create-home airflow && install -d -o 50000 /opt/airflow
USER 50000
ENV HOME=/home/airflow AIRFLOW_HOME=/opt/airflow PATH=/home/airflow/.local/bin:$PATH
ENV LD_LIBRARY_PATH=/usr/lib
RUN python -m venv ~/.local && pip install --no-cache-dir 'apache-airflow[postgres,fab]=={version}'
"""
ON_A_CLUSTER = """
import distributed, subprocess, sys
local = {"host": "127.0.0.1", "scheduler_kwargs": {"dashboard_address": "127.0.0.1:0"}}
with distributed.LocalCluster(1, dashboard_address=None, **local) as cluster:
    subprocess.run([*sys.argv[1:], "--cluster", cluster.scheduler_address], check=True)
"""


class Buildah:
    def __init__(self, program, folder):
        self.command = [program, "--storage-driver", "vfs", "--root", folder / "images"]
        self.command += ["--runroot", folder / "state"]
        # Builds reach packages the way that this machine does.
        self.pip = {"PIP_CERT": os.environ.get("PIP_CERT") or ssl.get_default_verify_paths().cafile}
        self.pip |= {k: v for k in ("PIP_FIND_LINKS", "PIP_INDEX_URL") if (v := os.environ.get(k))}

    def __call__(self, *arguments):
        return output([*self.command, *arguments], env=os.environ | {"BUILDAH_ISOLATION": "chroot"})

    def build(self, name, file, *arguments):
        paths = [path for path in self.pip.values() if Path(path).exists()]
        volumes = [f"--volume={path}:{path}:ro" for path in paths]
        self("build", "--pull-never", "-t", name, "-f", file, *volumes, *arguments, REPOSITORY)

    def container(self, image, data, read_only):
        """Runs commands as the image's user, with a /data and a /tmp of its own under `data`."""
        container = self("from", "--pull-never", image).strip()
        root = Path(self("mount", container).strip())
        # GKE mounts the GPU's driver here, and tells no one. Any library can stand in for it.
        (driver := root / "usr/local/nvidia/lib64").mkdir(parents=True)
        shutil.copy(next(root.glob("lib/*/libz.so.1")), driver / "libcuda.so.1")
        # Buildah cannot mount the root read-only, so each folder in it is mounted over itself.
        folders = ["etc", "home", "usr", "var", *read_only]
        volumes = [f"--volume={root / name}:/{name}:ro" for name in folders]
        for name in ("data", "tmp"):
            (data / name).mkdir()
            os.chown(data / name, 50000, 0)
            volumes.append(f"--volume={data / name}:/{name}")
        return lambda *command: self("run", *volumes, container, "--", *command)


@pytest.fixture(scope="module")
def buildah(program, tmp_path_factory):
    folder = tmp_path_factory.mktemp("buildah")
    buildah = Buildah(program("buildah"), folder)
    python = "--include=python3,python3-venv,python-is-python3,ca-certificates"
    output([program("debootstrap"), "--variant=minbase", python, "bookworm", folder / "debian"])
    base = buildah("from", "scratch").strip()
    buildah("add", base, folder / "debian", "/")
    variables = buildah.pip | {"PATH": "/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"}
    buildah("config", *(f"--env={name}={value}" for name, value in variables.items()), base)
    buildah("commit", "--rm", base, "debian")
    yield buildah
    buildah("rm", "--all")  # of this test's own storage
    buildah("rmi", "--all", "--force")


def has_what_a_job_may_need(run, database, data):
    """A night from PostgreSQL on a Dask cluster, and a GPU's driver."""
    database.load("events", pa.Table.from_pandas(shop_log(dt.date(2024, 1, 1), 12, visitors=120)))
    night = (
        f"run {database.address} --table events --dataset sql --date 2024-01-12 --store /data/sql"
    )
    night += " --models mostpop --recipes vanilla"
    run("env", f"PGPASSWORD={PASSWORD}", "python", "-c", ON_A_CLUSTER, "recdq", *night.split())
    assert DatasetStore(data / "sql", "sql").night(dt.date(2024, 1, 12)).benchmark.arms[0].metrics
    run("python", "-c", "import ctypes; ctypes.CDLL('libcuda.so.1')")
    # An empty entry would have libraries loaded from the current folder.
    assert all(run("printenv", "LD_LIBRARY_PATH").strip().split(":"))


def test_the_cpu_image_runs_the_demo_as_its_user_on_a_read_only_root(buildah, postgres, tmp_path):  # noqa: F811
    buildah.build("recdq", REPOSITORY / "docker" / "Dockerfile", "--build-arg=BASE=debian")
    config = json.loads(buildah("inspect", "--type=image", "recdq"))["OCIv1"]["config"]
    run = buildah.container("recdq", tmp_path, read_only=["opt"])

    assert run("id", "-u").strip() == "50000"
    assert "Caught:" in run(*config["Entrypoint"], "demo")
    assert list((tmp_path / "data" / "recdq-demo" / "store" / "shop" / "nights").glob("*.json"))
    assert list((tmp_path / "tmp" / "numba").rglob("*.nbi"))
    assert run("find", "/opt", "/var/tmp", "-writable", "-not", "-type", "l") == ""
    has_what_a_job_may_need(run, postgres, tmp_path / "data")


def test_the_airflow_image_runs_a_night(buildah, postgres, tmp_path):  # noqa: F811
    file = REPOSITORY / "docker" / "airflow.Dockerfile"
    version = file.read_text().partition("BASE=apache/airflow:")[2].partition("-")[0]
    assert f"apache-airflow=={version}\n" in (REPOSITORY / "constraints.txt").read_text()
    (stand_in := tmp_path / "Dockerfile").write_text(AIRFLOW_STAND_IN.format(version=version))
    buildah.build("airflow", stand_in)
    buildah.build("recdq-airflow", file, "--build-arg=BASE=airflow")
    run = buildah.container("recdq-airflow", tmp_path, read_only=["opt/airflow/dags"])
    write_shop(tmp_path / "data" / "log", dt.date(2011, 6, 15))
    settings = "dataset: shop\nlog: log\nbenchmark: {models: [ease], recipes: [vanilla]}\n"
    (tmp_path / "data" / "recdq.yaml").write_text(settings)

    assert run("id", "-u").strip() == "50000"
    run("pip", "check")
    airflow = ["env", "RECDQ_CONFIG=/data/recdq.yaml", "AIRFLOW__CORE__LOAD_EXAMPLES=0", "airflow"]
    run(*airflow, "db", "migrate")
    run(*airflow, "dags", "test", "recdq_shop_nightly", "--conf", '{"date": "2011-06-15"}')
    night = DatasetStore(tmp_path / "data" / "recdq-store", "shop").night(dt.date(2011, 6, 15))
    assert night.scores.users and night.benchmark.arms[0].metrics
    (tmp_path / "data" / "recdq.yaml").unlink()
    has_what_a_job_may_need(run, postgres, tmp_path / "data")
    assert run("printenv", "LD_LIBRARY_PATH").startswith("/usr/lib:")
