"""Runs in Evidently's own environment: its default drift preset on each night in a folder."""

import json
import sys
from collections import defaultdict
from pathlib import Path

import pandas as pd
from evidently import DataDefinition, Dataset, Report
from evidently.presets import DataDriftPreset

definition = DataDefinition(categorical_columns=["user", "item"])
alarms = defaultdict(list)
for file in sorted(Path(sys.argv[1]).glob("*.parquet")):
    rows = pd.read_parquet(file)
    current, reference = (
        Dataset.from_pandas(rows[rows["tonight"] == tonight][["user", "item"]], definition)
        for tonight in (True, False)
    )
    drifted = Report([DataDriftPreset()]).run(current, reference).dict()["metrics"][0]
    alarm = drifted["value"]["share"] >= drifted["config"]["drift_share"]
    alarms[file.stem.partition("_")[2]].append(bool(alarm))
json.dump(alarms, sys.stdout)
