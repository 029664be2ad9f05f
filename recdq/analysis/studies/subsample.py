"""Appendix A.1: a sample of a log with a set number of entries, so that logs can be compared."""

from dataclasses import replace

import numpy as np

from recdq.benchmark.ties import Ties
from recdq.errors import TooSmallError
from recdq.matrix.entries import Entries
from recdq.matrix.splits import scramble

TARGET = 100_000
MIN_USER_ENTRIES = 5
MIN_ITEM_ENTRIES = 2


def subsample(entries: Entries, ties: Ties, draw: int, target: int = TARGET) -> Entries:
    """Whole users at random, without items that only one of them has, cut to the target."""
    users, items = entries.shape
    lengths = np.bincount(entries.user, minlength=users)
    eligible = np.flatnonzero(lengths >= MIN_USER_ENTRIES)
    if not len(eligible):
        raise TooSmallError(f"No user has the {MIN_USER_ENTRIES} entries that a sample asks for.")
    wanted = max(round(target / lengths[eligible].mean()), 1)
    drawn = replace(ties, user=scramble(ties.user, draw)).sample(eligible, wanted)
    of_drawn = np.isin(entries.user, drawn)
    support = np.bincount(entries.item[of_drawn], minlength=items)
    # Dropping an item changes no other item's count, so the paper's iteration ends at once.
    kept = of_drawn & (support[entries.item] >= MIN_ITEM_ENTRIES)
    lot = scramble(ties.user[entries.user] ^ ties.item[entries.item], draw)
    injected = _unsaturate(entries, kept, lot)
    candidates = np.flatnonzero(kept)
    order = np.lexsort((lot[candidates], ~injected[candidates]))
    kept[candidates[order[target:]]] = False
    return entries.take(kept)


def _unsaturate(entries: Entries, kept: np.ndarray, lot: np.ndarray) -> np.ndarray:
    """Leave every user an item that they have not had, changing `kept`. Returns what was added."""
    injected = np.zeros(len(entries), bool)
    while kept.any():
        in_sample = np.bincount(entries.item[kept], minlength=entries.shape[1]) > 0
        lengths = np.bincount(entries.user[kept], minlength=entries.shape[0])
        saturated = lengths == in_sample.sum()
        if not saturated.any():
            break
        # One new item, brought by another of the sample's users, frees them all.
        can_bring = (lengths > 0) & ~saturated
        spare = np.flatnonzero(can_bring[entries.user] & ~in_sample[entries.item])
        if len(spare):
            chosen = spare[lot[spare].argmin()]
            kept[chosen] = injected[chosen] = True
        else:
            kept &= ~saturated[entries.user]
    return injected
