"""Ids that are spelt in a new way: with a prefix, a suffix, other padding or another case."""

from collections.abc import Iterator

import numba
import numpy as np

from recdq.digests.rows import Ids
from recdq.drift.bands import HIGH
from recdq.drift.case import Case, Evidence, Finding
from recdq.drift.results import Kind
from recdq.drift.signals import Signal
from recdq.drift.traffic import Tally, Traffic
from recdq.events.keys import mix, text_buffers

USER = Signal("user_form_share", "the share of user ids that have a rare form", "share")
ITEM = Signal("item_form_share", "the share of item ids that have a rare form", "share")
SIGNALS = (USER, ITEM)
MOST_FORMS = 200
MIN_IDS = 5  # of one form


def _in_use(traffic: Traffic, role: str) -> tuple[Ids, np.ndarray, np.ndarray]:
    ids, codes = getattr(traffic.rows, f"{role}s"), getattr(traffic.rows, role)
    return ids, codes, np.bincount(codes[codes >= 0], minlength=len(ids)) > 0


def count(traffic: Traffic) -> Tally:
    tally = {}
    for role in ("user", "item"):
        ids, _, used = _in_use(traffic, role)
        forms, counts = np.unique_counts(_forms(*text_buffers(ids.text))[used])
        common = np.argsort(-counts, kind="stable")[:MOST_FORMS]
        tally[f"{role}_forms"] = forms[common]
        tally[f"{role}_form_share"] = counts[common] / used.sum()
        tally[f"{role}_ids"] = np.array([used.sum()], float)
    return tally


def judge(case: Case) -> Iterator[Finding]:
    # New accounts with odd names are more often bots than old accounts renamed.
    yield _judge(case, "user", USER, 31)
    yield _judge(case, "item", ITEM, 13)


def _judge(case: Case, role: str, signal: Signal, rank: int) -> Finding:
    counted = case.counted
    forms, ids = np.sort(counted.tallies[-1][f"{role}_forms"]), counted[f"{role}_ids"]
    shares = counted.by_key(f"{role}_forms", f"{role}_form_share", forms)
    rare = (np.median(shares[:-1], 0) < 0.15) & (shares[-1] * ids[-1] >= MIN_IDS)
    forms, shares = np.append(forms[rare], np.uint64(0)), np.c_[shares[:, rare], np.zeros(len(ids))]
    least = np.where(shares[:-1].any(0), 0.06, 0.02)  # a form that is known may just be in season
    # Ids that all take one new form are far surer than a share's usual noise allows for.
    band = counted.band(signal, HIGH, shares, ids, spread=0.4, least=least, ratio=5)

    def evidence() -> Evidence:
        ids, codes, _ = _in_use(case.tonight, role)
        novel = (band.strength > 0.7) & (band.expected <= band.expected[band.worst] + 0.002)
        changed = np.isin(_forms(*text_buffers(ids.text)), forms[novel]).any(1)
        return Evidence(np.append(changed, False)[codes], band.expected[band.worst])

    kind: Kind = "changed_user_ids" if role == "user" else "changed_item_ids"
    return Finding(band.reading(), kind, f"{role} ids changed form", rank, evidence)


@numba.njit(nogil=True, cache=True)
def _forms(starts: np.ndarray, text: np.ndarray) -> np.ndarray:
    """For each id, hashes of its make-up, its first two characters and its last two.

    Digits all count alike, and those at the end count as one, so ids that count up keep their form.
    """
    forms = np.empty((len(starts) - 1, 3), np.uint64)
    for at in range(len(forms)):
        start, end = starts[at], starts[at + 1]
        marks, kinds, length, head, tail = np.uint64(0), 0, 0, 1, 2
        for place in range(start, end):
            byte = int(text[place])
            is_digit = 48 <= byte <= 57
            if not is_digit:
                length = place - start + 1
                kinds |= 1 if 97 <= byte <= 122 else 2 if 65 <= byte <= 90 else 0
                if byte < 128 and not 97 <= (byte | 32) <= 122:
                    marks = mix(marks + np.uint64(byte))
            seen = 57 if is_digit and (place > start or byte != 48) else byte
            head = head * 256 + seen if place < start + 2 else head
            tail = tail * 256 + seen if place >= end - 2 else tail
        forms[at, 0] = mix(marks + np.uint64((4 * length + kinds) << 32))
        forms[at, 1], forms[at, 2] = head, tail
    return forms
