"""Held-out entries, set out once so that a model can be scored on them again and again."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from scipy import sparse

from recdq.benchmark.metrics import HEADLINE, LIST_LENGTH, column, user_metrics
from recdq.benchmark.split import TrainingData
from recdq.errors import TooSmallError
from recdq.matrix.entries import Entries, Matrix
from recdq.models.base import Model
from recdq.models.ranking import best_sellers, personal_top_k
from recdq.settings import Settings

# Far smaller weights give subnormal products in float32, which are slow.
MAX_HALVINGS = 40


class Evaluator:
    """Scores each of `users` on all of their held-out items, servable or not.

    `fitted` is the matrix that the model learnt from. Without `test` entries, the held-out ones are
    the validation entries. With `known` entries, those are the histories, not all training rows.
    `boost` has a factor for each item code.
    """

    def __init__(
        self,
        data: TrainingData,
        settings: Settings,
        fitted: Matrix,
        users: np.ndarray,
        half_life: float | None = None,
        test: Entries | None = None,
        known: Entries | None = None,
        boost: np.ndarray | None = None,
    ) -> None:
        self._seed, self._boost = settings.seed, boost
        self._items, self._sales = fitted.items, data.sales[fitted.items]
        self._relevant = (data.validation if test is None else test).to_csr()[users]
        histories = history(data, settings, half_life) if known is None else known.to_csr()
        self._history = cut_out(histories, users, fitted.items)
        self._masked = cut_out(masked(data, settings, test is not None), users, fitted.items)
        # Users whom the model never saw get unlike negative rows, as ties break by row.
        row_of_user = -1 - (data.ties.user >> np.uint64(33)).astype(np.int64)
        row_of_user[fitted.users] = np.arange(len(fitted.users))
        self._rows = row_of_user[users]

    def results(self, model: Model) -> np.ndarray:
        """A row of metrics for each user."""
        return self.metrics(self.lists(model))

    def metrics(self, lists: np.ndarray) -> np.ndarray:
        return user_metrics(lists, self._relevant)

    def lists(self, model: Model) -> np.ndarray:
        """A row of item codes for each user, best first, with -1 in empty places."""
        return self.lists_under(model, [self._boost])[0]

    def lists_under(self, model: Model, boosts: Sequence[np.ndarray | None]) -> list[np.ndarray]:
        """`lists` for each of several boosts, from one pass of the model."""
        factors = [None if boost is None else boost[self._items] for boost in boosts]
        found = personal_top_k(
            model, self._rows, self._history, self._masked, LIST_LENGTH, self._seed, factors
        )
        return [self._codes(columns) for columns, _ in found]

    def as_served(self, lists: np.ndarray) -> np.ndarray:
        """Each user's NDCG@10 once empty lists are the best sellers, as a saved model's are."""
        empty, filled = lists[:, 0] < 0, lists.copy()
        rows, hidden = self._rows[empty], self._masked[empty]
        columns, _ = best_sellers(self._sales, rows, hidden, LIST_LENGTH, self._seed)
        filled[empty] = self._codes(columns)
        return column(self.metrics(filled), HEADLINE)

    def _codes(self, columns: np.ndarray) -> np.ndarray:
        return np.where(columns < 0, -1, self._items[columns])


def require_validation(data: TrainingData) -> None:
    if not len(data.validation):
        raise TooSmallError(
            "The split has no positive validation rows, which early stopping, tuning and every "
            "choice need; add some to the split column, or use more data."
        )


def history(data: TrainingData, settings: Settings, half_life: float | None) -> sparse.csr_array:
    """The positive training rows, weighted 1 or, with a half-life, less the older they are."""
    positives = data.training_rows.positives(settings.positive_threshold)
    if half_life is None:
        return positives.to_csr()
    halvings = np.minimum(data.ties.age(positives) / half_life, MAX_HALVINGS)
    return replace(positives, rating=(0.5**halvings).astype(np.float32)).to_csr(rated=True)


def masked(data: TrainingData, settings: Settings, at_test_time: bool) -> sparse.csr_array:
    """Every item that a user had before, liked or not."""
    if not settings.benchmark.mask_seen:
        return sparse.csr_array(data.train.shape, dtype=np.float32)
    seen = data.training_rows.to_csr()
    return seen + data.validation_rows.to_csr() if at_test_time else seen


def cut_out(matrix: sparse.csr_array, users: np.ndarray, items: np.ndarray) -> sparse.csr_array:
    return matrix[users][:, items].sorted_indices()
