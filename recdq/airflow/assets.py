"""The assets that users' own DAGs can be scheduled on."""

from airflow.sdk import Asset


def checked_asset(dataset: str) -> Asset:
    """Updated when the newest night had data and passed its checks, drifting or not."""
    return _asset(dataset, "checked")


def steady_asset(dataset: str) -> Asset:
    """Updated when the newest night passed its checks, was measured and did not drift."""
    return _asset(dataset, "steady")


def clean_asset(dataset: str) -> Asset:
    """Updated when the newest night's clean window is written. Its `path` says where."""
    return _asset(dataset, "clean")


def _asset(dataset: str, quality: str) -> Asset:
    return Asset(f"recdq.{dataset}.{quality}", group="recdq")
