"""Plug-in models whose process meets with an accident in the middle of training."""

import os
import signal
import threading
from pathlib import Path

from recdq.models.builtin.mostpop import MostPop


class Killed(MostPop):
    def fit(self, train, validate):
        os.kill(os.getpid(), signal.SIGKILL)


class KilledOnce(Killed):
    def fit(self, train, validate):
        marker = Path(os.environ["AIRFLOW_HOME"]) / "was-killed"
        if not marker.exists():
            marker.touch()
            super().fit(train, validate)
        MostPop.fit(self, train, validate)


class Stuck(MostPop):
    def fit(self, train, validate):
        threading.Event().wait()
