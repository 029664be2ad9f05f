"""Logs for the scheduler to find, and what its nights leave behind."""

import datetime as dt

from prometheus_client.parser import text_string_to_metric_families

from recdq.operations.shop import shop_log
from recdq.publish.export import scrape
from recdq.store.folder import DatasetStore

# It is about noon there, so no test straddles the midnight that changes what yesterday is.
_HOURS_AHEAD = 12 - dt.datetime.now(dt.UTC).hour
ZONE = f"Etc/GMT{-_HOURS_AHEAD:+d}"
YESTERDAY = (dt.datetime.now(dt.UTC) + dt.timedelta(days=-1, hours=_HOURS_AHEAD)).date()


def write_shop(folder, last=YESTERDAY, days=12):
    folder.mkdir(parents=True)
    log = shop_log(last - dt.timedelta(days - 1), days, visitors=120, items=200)
    for date, rows in log.groupby(log["timestamp"].dt.date):
        rows.to_csv(folder / f"{date}.csv", index=False)
    return folder


def exported(store: DatasetStore, name):
    """The labels, less the dataset, of each sample of the metric that is not zero."""
    families = text_string_to_metric_families(scrape([store]).decode())
    samples = [sample for family in families for sample in family.samples]
    return [
        {key: value for key, value in sample.labels.items() if key != "dataset"}
        for sample in samples
        if sample.name == name and sample.value
    ]
