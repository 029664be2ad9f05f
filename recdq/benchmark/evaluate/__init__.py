"""Top-K lists that were made elsewhere: their accuracy, their faults, and which set to ship."""

from recdq.benchmark.evaluate.accuracy import Evaluated, evaluate
from recdq.benchmark.evaluate.lists import arrange

__all__ = ["Evaluated", "arrange", "evaluate"]
