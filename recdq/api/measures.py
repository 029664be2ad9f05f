"""The measures of a sparse matrix, for callers who have no log."""

from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from recdq.errors import InputError
from recdq.measures import coherence
from recdq.measures.structure import StructuralComplexity, Structure
from recdq.settings.dataset import StructureSettings
from recdq.settings.load import validate

_DEFAULT = StructureSettings()


def user_coherence(matrix: Any) -> pd.DataFrame:
    """One row for each row of a user-by-item matrix, in which any value but 0 is an interaction.

    A row with no interactions has NaN for its measures, and does not count as a user.
    """
    canonical, _ = _canonical(matrix)
    if not canonical.data.all():
        canonical = canonical.copy()
        canonical.eliminate_zeros()
    return pd.DataFrame(coherence.user_coherence(canonical))


def interaction_complexity(
    matrix: Any, seed: int = 0, *, rank: int = _DEFAULT.rank, repeats: int = 1, device: str = "auto"
) -> np.ndarray:
    """Each stored entry's RMSE_SC, aligned with `matrix.data`. More `repeats` make it steadier."""
    _check(seed=seed, device=device, structure={"rank": rank, "repeats": repeats})
    canonical, order = _canonical(matrix)
    values = Structure(canonical, rank, device).interactions(seed, repeats)
    return values if order is None else values[np.argsort(order)]


def structural_complexity(
    matrix: Any,
    seed: int = 0,
    *,
    times: np.ndarray | None = None,
    rank: int = _DEFAULT.rank,
    p: float = _DEFAULT.p,
    alpha: float = _DEFAULT.alpha,
    device: str = "auto",
) -> StructuralComplexity:
    """The matrix's measures under one perturbation, which favours recent `times` if it has them."""
    _check(seed=seed, device=device, structure={"rank": rank, "p": p, "alpha": alpha})
    canonical, order = _canonical(matrix)
    if times is not None:
        times = np.asarray(times).astype(np.float64)
        if times.shape != canonical.data.shape or not np.isfinite(times).all():
            raise InputError("`times` needs a finite number for each element of `matrix.data`.")
        times = times if order is None else times[order]
    return Structure(canonical, rank, device).dataset(seed, p, alpha, times)[0]


def _check(**values: Any) -> None:
    validate(values | {"dataset": "matrix"})


def _canonical(matrix: Any) -> tuple[sparse.csr_array, np.ndarray | None]:
    """CSR with sorted rows, and where each of its entries stood in the caller's `data`."""
    if not sparse.issparse(matrix) or matrix.ndim != 2:
        raise InputError("Pass a SciPy sparse matrix with a row for each user; try csr_array(x).")
    if matrix.format not in ("csr", "csc", "coo"):
        matrix = matrix.tocsr()
    if not np.isfinite(matrix.data).all():
        raise InputError("The matrix holds NaN or infinite values; remove those entries.")
    if matrix.format == "csr" and matrix.has_canonical_format:
        return sparse.csr_array(matrix), None
    cells = matrix.tocoo()
    places = sparse.csr_array((np.arange(cells.nnz), (cells.row, cells.col)), matrix.shape)
    if places.nnz < cells.nnz:
        raise InputError("The matrix stores a cell twice; call its sum_duplicates() first.")
    order = places.data
    return sparse.csr_array((cells.data[order], places.indices, places.indptr), matrix.shape), order
