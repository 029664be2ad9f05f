"""The measures of a window of events, each on the matrix that its paper defines."""

import statistics
from dataclasses import asdict, dataclass

import numpy as np
from scipy import sparse

from recdq.errors import TooSmallError
from recdq.events.coded import Events
from recdq.matrix.entries import Entries, merge_repeats
from recdq.measures.coherence import user_coherence
from recdq.measures.structure import Structure
from recdq.runtime.machine import resolve_device
from recdq.settings import Settings

# The dataset's measures are random. Several draws give a steadier mean, and its error.
DATASET_DRAWS = 4


@dataclass(frozen=True)
class StructureScores:
    entries: Entries
    interaction_rmse_sc: np.ndarray
    dataset: dict[str, float]


def positive_core(entries: Entries, settings: Settings) -> Entries:
    positives = entries.positives(settings.positive_threshold)
    core = positives.core(settings.min_core)
    if not len(positives) and len(entries):
        raise TooSmallError(
            f"No rating in {settings.log or 'the log'} is above {settings.positive_threshold:g}; "
            "set --positive-above for its scale, or pass --rating none."
        )
    if not len(core) or core.user[0] == core.user[-1]:
        raise TooSmallError(
            f"{settings.log or 'The log'} is too small to measure: of its {len(positives):,} "
            f"positive entries, no two users are left once every user and item must have "
            f"{settings.min_core}; use a longer window or a lower --min-core."
        )
    return core


def score_users(core: Entries, cluster: str | None) -> dict[str, np.ndarray]:
    """Each user's code and measures."""
    matrix = core.to_matrix()
    return {"user": matrix.users} | user_coherence(matrix.csr, cluster)


def window_coherence(events: Events, settings: Settings) -> dict[str, np.ndarray] | None:
    """`score_users` of the events, or None if they are too few."""
    try:
        return score_users(positive_core(merge_repeats(events), settings), settings.cluster)
    except TooSmallError:
        return None


def decompose(matrix: sparse.csr_array, settings: Settings) -> Structure:
    device = resolve_device(settings.device)
    return Structure(matrix, settings.structure.rank, device, settings.cluster)


def score_structure(entries: Entries, settings: Settings) -> StructureScores:
    core, options = entries.core(settings.min_core), settings.structure
    structure = decompose(core.to_matrix(rated=True).csr, settings)
    draws = structure.dataset(settings.seed, options.p, options.alpha, core.time, DATASET_DRAWS)
    dataset = {name: statistics.fmean(asdict(d)[name] for d in draws) for name in asdict(draws[0])}
    dataset["rmse_sc_error"] = statistics.stdev(d.rmse_sc for d in draws) / DATASET_DRAWS**0.5
    return StructureScores(core, structure.interactions(settings.seed, options.repeats), dataset)
