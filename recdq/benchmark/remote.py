"""Arms on a Dask cluster. Its workers share no folder with this process, so files travel."""

import logging
import tempfile
import threading
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from pathlib import Path

from recdq.benchmark.outcome import Outcome
from recdq.runtime.cluster import WorkersDiedError, workers

logger = logging.getLogger(__name__)
Work = Callable[[str, Path | None], Outcome]
# PyTorch's seed belongs to the process, and one arm uses all of a machine's cores.
_one_at_a_time = threading.Lock()


def on_cluster(
    work: Work, arms: Sequence[str], keep: Path | None, cluster: str
) -> Iterator[Outcome]:
    try:
        with workers(cluster) as pool:
            for _, (outcome, files) in pool.map(partial(_on_worker, work, keep is not None), arms):
                for name, content in files.items():
                    assert keep is not None
                    (keep / name).parent.mkdir(parents=True, exist_ok=True)
                    (keep / name).write_bytes(content)
                yield outcome
    except WorkersDiedError as error:  # those arms are reported as failed, and the others stand
        logger.warning("%s", error)


def _on_worker(work: Work, keeps: bool, arm: str) -> tuple[Outcome, dict[Path, bytes]]:
    with _one_at_a_time, tempfile.TemporaryDirectory() as folder:
        outcome = work(arm, Path(folder) if keeps else None)
        files = (file for file in Path(folder).rglob("*") if file.is_file())
        return outcome, {file.relative_to(folder): file.read_bytes() for file in files}
