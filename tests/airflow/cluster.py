"""A real Airflow on this machine: API server, scheduler and DAG processor."""

import os
import subprocess
from contextlib import ExitStack, contextmanager

import httpx

from tests.deploy.processes import BIN, REPOSITORY, free_port, running, wait_for


def environment(home, port=0):
    own = {
        "AIRFLOW_HOME": home,
        "AIRFLOW__API__HOST": "127.0.0.1",
        "AIRFLOW__API__PORT": port,
        "AIRFLOW__CORE__EXECUTION_API_SERVER_URL": f"http://127.0.0.1:{port}/execution/",
        "AIRFLOW__CORE__LOAD_EXAMPLES": False,
        "AIRFLOW__CORE__PARALLELISM": 2,
        "AIRFLOW__CORE__SIMPLE_AUTH_MANAGER_ALL_ADMINS": True,
        "AIRFLOW__CORE__DAGBAG_IMPORT_TIMEOUT": 300,
        "AIRFLOW__DATABASE__SQL_ALCHEMY_CONN": f"sqlite:///{home}/airflow.db?timeout=300",
        "AIRFLOW__DAG_PROCESSOR__DAG_FILE_PROCESSOR_TIMEOUT": 300,
        "AIRFLOW__DAG_PROCESSOR__MIN_FILE_PROCESS_INTERVAL": 600,
        "AIRFLOW__DAG_PROCESSOR__PARSING_PROCESSES": 1,
        "PATH": f"{BIN}{os.pathsep}{os.environ['PATH']}",
        "PYTHONPATH": f"{REPOSITORY}{os.pathsep}{home / 'plugins-path'}",
    }
    inherited = {k: v for k, v in os.environ.items() if not k.startswith(("AIRFLOW", "RECDQ_"))}
    return inherited | {name: str(value) for name, value in own.items()}


class Airflow:
    def __init__(self, home):
        self.home, port = home, free_port()
        self.env = environment(home, port)
        self.client = httpx.Client(base_url=f"http://127.0.0.1:{port}/api/v2", timeout=120)

    def cli(self, *arguments):
        def accepted():
            command = [BIN / "airflow", *arguments]
            done = subprocess.run(command, env=self.env, cwd=self.home, capture_output=True)
            # SQLite turns away at once a reader that starts to write while the scheduler does.
            assert not done.returncode or b"database is locked" in done.stderr, done.stderr
            return not done.returncode

        wait_for(accepted, f"airflow {arguments[0]}")

    def api(self, path, method="GET", **body):
        response = self.client.request(method, path, json=body or None)
        assert response.is_success, response.text
        return response.json()

    def unpause(self, dag):
        def parsed():
            assert not self.api("/importErrors")["import_errors"]
            return self.client.get(f"/dags/{dag}").is_success

        wait_for(parsed, f"{dag} to be parsed")
        self.api(f"/dags/{dag}", "PATCH", is_paused=False)

    def trigger(self, dag, **conf):
        """As the Trigger button does it, with no logical date."""
        return self.api(f"/dags/{dag}/dagRuns", "POST", logical_date=None, conf=conf)["dag_run_id"]

    def runs(self, dag, kind=None):
        runs = self.api(f"/dags/{dag}/dagRuns?order_by=run_after")["dag_runs"]
        return [run for run in runs if kind in (None, run["run_type"])]

    def scheduled_run(self, dag):
        self.unpause(dag)
        return wait_for(lambda: self.runs(dag, "scheduled"), "a scheduled run")[0]["dag_run_id"]

    def ended(self, dag, run):
        def state():
            state = self.api(f"/dags/{dag}/dagRuns/{run}")["state"]
            return state in ("success", "failed") and state

        return wait_for(state, f"{run} of {dag} to end")

    def tasks(self, dag, run):
        """By task id; the mapped ones by arm, or by index if they never got to name it."""
        found = self.api(f"/dags/{dag}/dagRuns/{run}/taskInstances")["task_instances"]
        return {
            task["rendered_map_index"] if task["map_index"] >= 0 else task["task_id"]: task
            for task in found
        }

    def states(self, dag, run):
        return {name: task["state"] for name, task in self.tasks(dag, run).items()}

    def healthy(self):
        try:
            health = self.client.get("/monitor/health").json()
        except httpx.TransportError:
            return False
        return all(health[part]["status"] == "healthy" for part in ("scheduler", "dag_processor"))


@contextmanager
def started(home):
    """Airflow with the repository's DAG file, and whatever else is in `home / "dags"`."""
    for file in (REPOSITORY / "dags").glob("*.py"):
        (home / "dags" / file.name).write_bytes(file.read_bytes())
    airflow = Airflow(home)
    airflow.cli("db", "migrate")
    with ExitStack() as stack:
        stack.enter_context(airflow.client)
        for command in (["api-server"], ["scheduler", "--skip-serve-logs"], ["dag-processor"]):
            log = home / f"{command[0]}.log"
            stack.enter_context(running([BIN / "airflow", *command], log, airflow.env, home))
        wait_for(airflow.healthy, "Airflow to start")
        yield airflow
