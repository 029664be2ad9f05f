"""The detectors. Each is one file of this folder, and nothing else names it.

A detector has `SIGNALS` and `judge(case)`, which yields a finding for each signal. It may have
`count(traffic)`, which tallies all of one night's rows, and `measure(sample)`, which sets a sample
of its users beside their history. Both run on tonight and on each night that it is compared with.
"""

import functools
import importlib
import pkgutil
from types import ModuleType

from recdq.drift.history import Sample
from recdq.drift.signals import Signal
from recdq.drift.traffic import Tally, Traffic


@functools.cache
def detectors() -> dict[str, ModuleType]:
    names = sorted(found.name for found in pkgutil.iter_modules(__path__))
    return {name: importlib.import_module(f"{__name__}.{name}") for name in names}


@functools.cache
def signals() -> dict[str, Signal]:
    return {signal.name: signal for each in detectors().values() for signal in each.SIGNALS}


def count(traffic: Traffic) -> Tally:
    tally = traffic.count()
    for detector in detectors().values() if traffic.users else ():
        tally |= detector.count(traffic) if hasattr(detector, "count") else {}
    return tally


def measure(sample: Sample) -> Tally:
    tally: Tally = {}
    for detector in detectors().values() if sample.traffic.users else ():
        tally |= detector.measure(sample) if hasattr(detector, "measure") else {}
    return tally
