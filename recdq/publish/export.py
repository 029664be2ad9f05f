"""Samples in Prometheus' formats: for a scrape, a textfile, a Pushgateway or an import."""

import time
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from http.client import HTTPException
from urllib.parse import unquote, urlsplit

from prometheus_client import CollectorRegistry, generate_latest, push_to_gateway
from prometheus_client.core import Metric
from prometheus_client.exposition import basic_auth_handler, default_handler
from prometheus_client.openmetrics import exposition as openmetrics
from prometheus_client.registry import Collector

from recdq.errors import RecdqError
from recdq.publish.catalogue import METRICS, Sample
from recdq.publish.samples import samples
from recdq.settings.dataset import Export
from recdq.storage.paths import Place, read_each, write_whole
from recdq.store.folder import DatasetStore, datasets_in

Stamped = tuple[str, float | None, Iterable[Sample]]  # dataset, time, samples
# Prometheus keeps this much in memory, and loses its own samples from before an imported one.
HEAD_SECONDS = 3 * 3600


class _Collector(Collector):
    def __init__(self, stamped: Callable[[], Iterable[Stamped]]) -> None:
        self._stamped = stamped

    def collect(self) -> Iterator[Metric]:
        families = {name: Metric(name, m.help, m.type) for name, m in METRICS.items()}
        at = None
        for dataset, at, dataset_samples in self._stamped():
            for short_name, labels, value in dataset_samples:
                name = f"recdq_{short_name}"
                family = families.get(name) or families[name.rpartition("_")[0]]
                if value is not None:
                    family.add_sample(name, {"dataset": dataset} | labels, float(value), at)
        # OpenMetrics wants the nights of a series together.
        for family in families.values() if at else ():
            family.samples.sort(key=lambda s: [p for p in s.labels.items() if p[0] != "quantile"])
        return (family for family in families.values() if family.samples)


def _registry(stamped: Callable[[], Iterable[Stamped]]) -> CollectorRegistry:
    registry = CollectorRegistry(auto_describe=False)
    registry.register(_Collector(stamped))
    return registry


def _current(datasets: list[DatasetStore]) -> CollectorRegistry:
    def read(store: DatasetStore) -> Stamped:
        return store.name, None, [*samples(store)]

    return _registry(lambda: read_each(datasets[0].folder, read, datasets) if datasets else ())


def scrape(datasets: list[DatasetStore]) -> bytes:
    return generate_latest(_current(datasets))


def past_nights(datasets: list[DatasetStore]) -> bytes:
    """OpenMetrics with one sample for each night, at the end of its day."""
    latest = time.time() - HEAD_SECONDS
    return openmetrics.generate_latest(
        _registry(
            lambda: (
                (store.name, night.ends_at, samples(store, night.date))
                for store in datasets
                for night in reversed(list(store.nights()))
                if night.ends_at <= latest
            )
        )
    )


def send(store: Place | str, export: Export) -> None:
    """Write every dataset of the store to the textfile and the Pushgateway, if they are set."""
    if textfile := export.textfile:
        from filelock import FileLock

        textfile.parent.mkdir(parents=True, exist_ok=True)
        # Datasets run side by side, and an earlier reading must not be written over a later one.
        with FileLock(textfile.with_name(f".{textfile.name}.lock")):
            write_whole(textfile, scrape(datasets_in(store)))
    for dataset in datasets_in(store) if export.pushgateway else ():
        try:
            _push(str(export.pushgateway), dataset)
        except (OSError, HTTPException, ValueError) as error:
            raise RecdqError(
                f"The Pushgateway did not take the metrics ({error}); the nights are stored, and "
                "`recdq export` sends them again."
            ) from None


def _push(address: str, dataset: DatasetStore) -> None:
    """This replaces the dataset's group, so series that ended are gone and do not linger."""
    url = urlsplit(address if "://" in address else f"http://{address}")
    handler: Callable = default_handler
    if url.username is not None:
        user, password = unquote(url.username), unquote(url.password or "")
        handler = partial(basic_auth_handler, username=user, password=password)
    gateway = url._replace(netloc=url.netloc.rpartition("@")[2]).geturl()
    group = {"dataset": dataset.name}
    push_to_gateway(gateway, "recdq", _current([dataset]), group, handler=handler)
