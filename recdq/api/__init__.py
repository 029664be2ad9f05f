"""The Python functions, a file for each job. `import recdq` loads this package on first use."""

from recdq.api.measures import interaction_complexity, structural_complexity, user_coherence
from recdq.api.scores import Scores, score

__all__ = [
    "Scores",
    "interaction_complexity",
    "score",
    "structural_complexity",
    "user_coherence",
]
