"""The measures of users' training histories."""

import numpy as np

from recdq.matrix.entries import Entries
from recdq.measures.coherence import user_coherence
from recdq.measures.fresh import History


class Profiles:
    """Rows and columns are the events' codes."""

    def __init__(self, train: Entries) -> None:
        self.history = History(train.to_csr())
        # Eq. 3 and 4 divide by the size of the catalogue, so unused item codes must not count.
        matrix = train.to_matrix()
        self.users = matrix.users
        self.measures = user_coherence(matrix.csr)

    def of(self, users: np.ndarray) -> dict[str, np.ndarray]:
        """`users` must have a history."""
        rows = np.searchsorted(self.users, users)
        return {name: values[rows] for name, values in self.measures.items()}
