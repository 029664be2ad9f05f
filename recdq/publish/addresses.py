"""Where `recdq serve` has each page."""

import datetime as dt
import os
from urllib.parse import quote

OVERVIEW = "/reports"
HISTORY, LOOKUP, INCIDENTS, FILES = "history", "lookup", "incidents", "files"
URL_VARIABLE = "RECDQ_URL"


def of_file(dataset: str, name: str) -> str:
    return f"{OVERVIEW}/{quote(dataset)}/{quote(name)}"


def of_night(dataset: str, date: dt.date) -> str:
    return of_file(dataset, f"{date}.html")


def of_incident(dataset: str, incident: str) -> str:
    return of_file(dataset, f"{INCIDENTS}/{incident}.html")


def of_mailed(dataset: str, date: dt.date) -> str:
    return of_file(dataset, f"{FILES}/{date}.html")


def of_history(dataset: str) -> str:
    return of_file(dataset, f"{HISTORY}.html")


def of_lookup(dataset: str) -> str:
    return of_file(dataset, f"{LOOKUP}.html")


def public(path: str) -> str:
    """A page's whole address, if RECDQ_URL says where people reach the server."""
    return os.environ.get(URL_VARIABLE, "").strip().rstrip("/") + path
