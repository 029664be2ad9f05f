"""Samples in Prometheus' formats: for a scrape, a textfile, a Pushgateway or an import."""

from collections.abc import Callable, Iterable, Iterator
from pathlib import Path

from prometheus_client import CollectorRegistry, generate_latest, push_to_gateway
from prometheus_client.core import Metric
from prometheus_client.openmetrics import exposition as openmetrics
from prometheus_client.registry import Collector

from recdq.errors import RecdqError
from recdq.publish.catalogue import METRICS
from recdq.publish.samples import Sample, samples
from recdq.settings.dataset import Export
from recdq.store.folder import DatasetStore, datasets_in, write_whole

Stamped = tuple[str, float | None, Iterable[Sample]]  # dataset, time, samples


class _Collector(Collector):
    def __init__(self, stamped: Callable[[], Iterable[Stamped]]) -> None:
        self._stamped = stamped

    def collect(self) -> Iterator[Metric]:
        families = {name: Metric(name, m.help, m.type) for name, m in METRICS.items()}
        for dataset, time, dataset_samples in self._stamped():
            for short_name, labels, value in dataset_samples:
                name = f"recdq_{short_name}"
                family = families.get(name) or families[name.rpartition("_")[0]]
                if value is not None:
                    family.add_sample(name, {"dataset": dataset} | labels, float(value), time)
        return (family for family in families.values() if family.samples)


def _registry(stamped: Callable[[], Iterable[Stamped]]) -> CollectorRegistry:
    registry = CollectorRegistry(auto_describe=False)
    registry.register(_Collector(stamped))
    return registry


def _current(datasets: list[DatasetStore]) -> CollectorRegistry:
    return _registry(lambda: ((store.name, None, samples(store)) for store in datasets))


def scrape(datasets: list[DatasetStore]) -> bytes:
    return generate_latest(_current(datasets))


def past_nights(datasets: list[DatasetStore]) -> bytes:
    """OpenMetrics with one sample for each night, at the end of its day."""
    return openmetrics.generate_latest(
        _registry(
            lambda: (
                (store.name, night.ends_at, samples(store, night.date))
                for store in datasets
                for night in reversed(list(store.nights()))
            )
        )
    )


def send(store: Path, export: Export) -> None:
    """Write every dataset of the store to the textfile and the Pushgateway, if they are set."""
    if export.textfile:
        write_whole(export.textfile, scrape(datasets_in(store)))
    for dataset in datasets_in(store) if export.pushgateway else ():
        try:
            # This replaces the group, so series that ended are gone and do not linger.
            group = {"dataset": dataset.name}
            push_to_gateway(str(export.pushgateway), "recdq", _current([dataset]), group)
        except OSError as error:
            raise RecdqError(
                f"The Pushgateway did not take the metrics ({error}); the night is stored, and "
                "`recdq export` sends them again."
            ) from None
