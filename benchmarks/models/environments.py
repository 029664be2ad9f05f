"""Runs a contender's script in an environment of its own, which it installs on first use."""

import hashlib
import json
import os
import subprocess
import sys
from pathlib import Path
from typing import Any

ROOT = Path(__file__).parents[2]
TORCH = "torch==2.13.0"
RECBOLE_NEEDS = (
    "numpy<2 scipy<1.13 pandas<3 setuptools<81 colorama colorlog plotly psutil pyyaml "
    "scikit-learn tabulate tensorboard texttable thop tqdm"
)
# The arguments of each `pip install`. RecBole's own requirements would bring in Ray.
INSTALLS = {
    "implicit": ["implicit==0.7.3"],
    "rectools": ["rectools==0.19.0"],
    "lenskit": [f"lenskit==2025.8.1 {TORCH}"],
    "recbole": [f"{TORCH} {RECBOLE_NEEDS}", "--no-deps recbole==1.2.1"],
}
ONE_THREAD = dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"), "1")


def run_job(contender: str, folder: Path, job: dict[str, Any]) -> dict[str, Any]:
    """`folder` holds the split, and takes whatever files the contender leaves."""
    print(f"{contender}: {job['model']} {job['params']}", file=sys.stderr)
    script = f"benchmarks.models.contenders.with_{contender}"
    command = [python_of(contender), "-m", script, str(folder), json.dumps(job)]
    variables = os.environ | {"PYTHONPATH": str(ROOT)} | (ONE_THREAD if job["one_core"] else {})
    done = subprocess.run(command, cwd=folder, env=variables, capture_output=True, text=True)
    if done.returncode:
        raise SystemExit(f"{contender} failed with code {done.returncode}:\n{done.stderr}")
    return json.loads((folder / "result.json").read_text())


def run_job_once(contender: str, folder: Path, job: dict[str, Any]) -> dict[str, Any]:
    """The result is kept in the peer's environment, and serves the same job on the same log."""
    digest = hashlib.sha256(json.dumps([INSTALLS[contender], job]).encode()).hexdigest()[:12]
    kept = ROOT / ".peers" / contender / "results" / f"{job['model']}-{digest}.json"
    if not kept.exists():
        result = run_job(contender, folder, job)
        kept.parent.mkdir(exist_ok=True)
        kept.write_text(json.dumps(result))
    return json.loads(kept.read_text())


def python_of(contender: str) -> str:
    if contender == "recdq":
        return sys.executable
    home = ROOT / ".peers" / contender
    python, record = str(home / "bin" / "python"), home / "installed.json"
    wanted = json.dumps(INSTALLS[contender])
    if not record.exists() or record.read_text() != wanted:
        print(f"Installing {contender} in {home}", file=sys.stderr)
        subprocess.run([sys.executable, "-m", "venv", home], check=True)
        for arguments in INSTALLS[contender]:
            install = [python, "-m", "pip", "-q", "install", *arguments.split()]
            subprocess.run(install, check=True, stdout=sys.stderr)
        record.write_text(wanted)
    return python
