"""A real scheduler and two workers, each in a process of its own, on loopback."""

import os
import signal
import threading
import time
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from functools import partial

import distributed
import pandas as pd
import pytest

import recdq
from recdq.errors import InputError, RecdqError
from recdq.matrix.shards import cut_into_shards
from recdq.measures import pairs
from recdq.models.saved import load_model
from recdq.runtime import cluster as clusters
from tests.benchmark.shop import benchmark, settings_of, shop, shop_columns
from tests.deploy.processes import BIN, REPOSITORY, free_port, running, wait_for
from tests.measures import windows

pytestmark = pytest.mark.slow


@dataclass
class Cluster:
    address: str
    client: distributed.Client
    workers: list

    def tasks_by_worker(self):
        return self.client.run(lambda dask_worker: dask_worker.state.executed_count)


@contextmanager
def started(folder, workers=2, threads=1):
    port = free_port()
    address, env = f"tcp://127.0.0.1:{port}", os.environ | {"PYTHONPATH": str(REPOSITORY)}
    env["DASK_DISTRIBUTED__SCHEDULER__ALLOWED_FAILURES"] = "1"
    local = ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]
    with ExitStack() as stack:

        def start(name, *arguments):
            command = [BIN / "dask", *arguments, *local]
            return stack.enter_context(running(command, folder / f"{name}.log", env, folder))

        start("scheduler", "scheduler", "--port", str(port))
        processes = [
            start(f"worker{n}", "worker", address, "--nthreads", str(threads), "--no-nanny")
            for n in range(workers)
        ]
        client = stack.enter_context(distributed.Client(address, timeout=300, set_as_default=False))
        wait_for(lambda: len(client.nthreads()) == workers, "the workers")
        yield Cluster(address, client, processes)


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    with started(tmp_path_factory.mktemp("cluster")) as running_cluster:
        yield running_cluster


def test_scores_on_two_workers_are_the_local_ones(cluster):
    columns = shop_columns()
    log = pd.DataFrame({name: columns[name] for name in ("user", "item", "rating")})
    local, spread = recdq.score(log), recdq.score(log, cluster=cluster.address)

    assert sum(cluster.tasks_by_worker().values()) > 10
    pd.testing.assert_frame_equal(spread.users, local.users, check_exact=True)
    pd.testing.assert_frame_equal(spread.interactions, local.interactions, atol=1e-4)
    assert spread.summary["rmse_sc"] == pytest.approx(local.summary["rmse_sc"], rel=1e-5)


def test_a_job_s_own_error_reaches_the_caller(cluster):
    with clusters.workers(cluster.address) as pool, pytest.raises(ValueError, match="'x'"):
        pool.keep(int, ["1", "x"])


def test_arms_on_two_workers_give_the_local_table_and_models(cluster, tmp_path):
    settings = settings_of(models="ease,itemknn", recipes="vanilla,sc-low,coherent")
    remote = settings.model_copy(update={"cluster": cluster.address})
    before = sum(cluster.tasks_by_worker().values())
    local, _ = benchmark(shop(), settings, tmp_path / "a", keep=tmp_path / "local")
    spread, summary = benchmark(shop(), remote, tmp_path / "b", keep=tmp_path / "spread")

    assert sum(cluster.tasks_by_worker().values()) - before >= 10 + len(summary.arms)
    assert not [arm.error for arm in summary.arms if arm.error]
    pd.testing.assert_frame_equal(*(t.drop(columns="fit_seconds") for t in (spread, local)))
    models = [load_model(tmp_path / side / "ease.vanilla") for side in ("local", "spread")]
    lists = [model.recommend(list(model.users)) for model in models]
    pd.testing.assert_frame_equal(*lists, atol=1e-5)


def test_workers_load_each_shard_once_and_a_killed_one_changes_nothing(
    cluster, tmp_path, monkeypatch
):
    monkeypatch.setattr(pairs, "PAIRS_WORTH_THREADS", 0)
    events, victim, loads = windows.events(), cluster.workers[0], tmp_path / "loads"
    shards = [partial(windows.noting_pid, loads, load) for load in cut_into_shards(events, 5)]
    local = windows.score(events, cut_into_shards(events), tmp_path / "local")

    def loaders():
        return [int(pid) for pid in loads.read_text().split()]

    spread = windows.score(events, shards, tmp_path / "spread", cluster=cluster.address)
    windows.assert_alike(spread, local)
    assert len(loaders()) == 5
    assert set(loaders()) == {worker.pid for worker in cluster.workers}

    def kill():
        while not finished.wait(0.05):
            if (tmp_path / "killed" / "users.parquet").exists():
                time.sleep(0.5)  # into RMSE_SC
                return victim.kill()
        return None

    loads.unlink()
    finished, killer = threading.Event(), threading.Thread(target=kill)
    killer.start()
    try:
        killed = windows.score(events, shards, tmp_path / "killed", cluster=cluster.address)
    finally:
        finished.set()
        killer.join()

    assert victim.poll() == -signal.SIGKILL
    assert len(loaders()) > 5
    windows.assert_alike(killed, local)


def test_a_job_that_kills_every_worker_that_tries_it_leaves_the_other_results(tmp_path):
    """It waits for those results, as Dask blames a death on every job that the worker had."""
    deadly = f"until [ -e {tmp_path}/0 -a -e {tmp_path}/2 ]; do sleep 0.1; done; kill -9 $PPID"
    with (
        started(tmp_path, workers=2, threads=3) as cluster,
        clusters.workers(cluster.address) as pool,
        pytest.raises(clusters.WorkersDiedError, match="1 of 3 jobs"),
    ):
        for index, _ in pool.map(os.system, ["true", deadly, "true"]):
            (tmp_path / str(index)).touch()
    assert sorted(file.name for file in tmp_path.glob("?")) == ["0", "2"]


def test_a_cluster_that_is_down_is_an_outage_and_a_bad_address_a_bad_call(monkeypatch):
    monkeypatch.setattr(clusters, "SECONDS_TO_CONNECT", 1)
    with pytest.raises(RecdqError, match="No Dask scheduler answers") as caught:
        clusters.workers(f"tcp://127.0.0.1:{free_port()}").__enter__()
    assert caught.value.exit_code == 1
    with pytest.raises(InputError, match="tcp://host:8786"):
        clusters.workers("ftp://127.0.0.1:1").__enter__()


def test_a_cluster_with_no_worker_does_not_hang(tmp_path, monkeypatch):
    monkeypatch.setattr(clusters, "SECONDS_WITHOUT_WORKERS", 1)
    with started(tmp_path, workers=0) as cluster, pytest.raises(RecdqError, match="no worker"):
        clusters.workers(cluster.address).__enter__()
