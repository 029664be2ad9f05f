"""Held-out entries, set out once so that a model can be scored on them again and again."""

from dataclasses import replace

import numpy as np

from recdq.benchmark.metrics import LIST_LENGTH, user_metrics
from recdq.benchmark.prepared import Prepared
from recdq.errors import TooSmallError
from recdq.matrix.entries import Entries, Matrix
from recdq.models.base import Model
from recdq.models.ranking import top_k
from recdq.settings import Settings


class Exam:
    """Every one of `users` is scored on all of their held-out items, servable or not.

    `fitted` is the matrix that the model learnt from. Histories and masks come from the whole
    training part, whichever of its rows the recipe kept.
    """

    def __init__(
        self,
        data: Prepared,
        settings: Settings,
        fitted: Matrix,
        users: np.ndarray,
        test: Entries | None = None,
    ) -> None:
        """Without `test` entries, the exam is on the validation entries."""
        self._seed = settings.seed
        self._items = fitted.items
        self._relevant = (data.validation if test is None else test).to_csr()[users]
        # Users whom the model never saw get unlike negative rows, as ties break by row.
        row_of_user = -1 - (data.ties.user >> np.uint64(33)).astype(np.int64)
        row_of_user[fitted.users] = np.arange(len(fitted.users))
        self._rows = row_of_user[users]

        examined = np.zeros(data.train.shape[0], bool)
        examined[users] = True
        known = data.training_rows.take(examined[data.training_rows.user])
        self._data, self._users = data, users
        self._positives = known.positives(settings.positive_threshold)
        self._history = self._positives.to_csr()[users][:, fitted.items]
        seen = known.to_csr() if test is None else known.to_csr() + data.validation_rows.to_csr()
        self._exclude = seen[users][:, fitted.items] * np.float32(settings.benchmark.mask_seen)
        self._exclude.eliminate_zeros()
        self._exclude.sort_indices()

    def results(self, model: Model, half_life: float | None = None) -> np.ndarray:
        """A row of metrics for each user."""
        history = self._history
        if half_life is not None:
            history = recency_weights(self._data, self._positives, half_life).to_csr(rated=True)
            history = history[self._users][:, self._items]
        history.sort_indices()
        lists = np.full((len(self._rows), LIST_LENGTH), -1)
        served = np.flatnonzero((self._rows >= 0) | model.reads_history)
        if len(served):
            history, exclude = history[served], self._exclude[served]
            top, scores = top_k(
                model, self._rows[served], history, exclude, LIST_LENGTH, self._seed
            )
            # With no history most models score all items alike, and a hit would be pure luck.
            all_alike = ((scores == scores[:, :1]) | (top < 0)).all(1)
            blank = all_alike & (np.diff(history.indptr) == 0) & model.reads_history
            lists[served] = np.where((top < 0) | blank[:, None], -1, self._items[top])
        return user_metrics(lists, self._relevant)


def recency_weights(data: Prepared, history: Entries, half_life: float) -> Entries:
    """The entries, rated 1 for a user's latest and half as much every `half_life` before it."""
    # Far smaller weights are subnormal in float32, which slows every product.
    halvings = np.minimum(data.ties.age(history) / half_life, 40)
    return replace(history, rating=(0.5**halvings).astype(np.float32))


def require_validation(data: Prepared) -> None:
    if not len(data.validation):
        raise TooSmallError(
            "The split has no positive validation rows, which early stopping, tuning and every "
            "choice need; add some to the split column, or use more data."
        )
