"""The measures of a window of events, each on the matrix that its paper defines."""

import statistics
from dataclasses import asdict

from scipy import sparse

from recdq.errors import TooSmallError
from recdq.matrix.entries import Entries
from recdq.matrix.sharded import ShardedMatrix
from recdq.measures.structure import Structure
from recdq.settings import Settings

# The dataset's measures are random. Several draws give a steadier mean, and its error.
DATASET_DRAWS = 4
FEWEST_DRAWS, ENTRIES_FOR_FEWEST = 2, 200_000_000  # draws of so many entries hardly differ


def positive_core(entries: Entries, settings: Settings) -> Entries:
    positives = entries.positives(settings.positive_threshold)
    core = positives.core(settings.min_core)
    require_core(len(entries), len(positives), len({*core.user[:1], *core.user[-1:]}), settings)
    return core


def require_core(entries: int, positives: int, users: int, settings: Settings) -> None:
    """The core of the positives needs two `users` or more."""
    if not positives and entries:
        raise TooSmallError(
            f"No rating in {settings.log or 'the log'} is above {settings.positive_threshold:g}; "
            "set --positive-above for its scale, or pass --rating none."
        )
    if users < 2:
        raise TooSmallError(
            f"{settings.log or 'The log'} is too small to measure: of its {positives:,} "
            f"positive entries, no two users are left once every user and item must have "
            f"{settings.min_core}; use a longer window or a lower --min-core."
        )


def decompose(matrix: sparse.csr_array | ShardedMatrix, settings: Settings) -> Structure:
    return Structure(matrix, settings.structure.rank, settings.device, settings.cluster)


def dataset_structure(structure: Structure, settings: Settings) -> dict[str, float]:
    """The means of several draws, and the standard error of RMSE_SC's."""
    options = settings.structure
    repeats = FEWEST_DRAWS if structure.entries >= ENTRIES_FOR_FEWEST else DATASET_DRAWS
    draws = structure.dataset(settings.seed, options.p, options.alpha, repeats=repeats)
    means = {name: statistics.fmean(asdict(d)[name] for d in draws) for name in asdict(draws[0])}
    error = statistics.stdev(d.rmse_sc for d in draws) / repeats**0.5
    return means | {"rmse_sc_error": error}
