"""Finished parts of a study, filed under all that they depend on, so that it can resume."""

import json
from collections.abc import Callable
from hashlib import blake2b
from importlib.metadata import version
from pathlib import Path
from typing import Any

from recdq.events.coded import Events
from recdq.matrix.entries import merge_repeats
from recdq.settings import Settings


def fingerprint(events: Events) -> str:
    """The same for any order of the same rows."""
    entries, digest = merge_repeats(events), blake2b(digest_size=12)
    for values in (entries.user, entries.item, entries.time, entries.rating):
        digest.update(b"none" if values is None else values.tobytes())
    for ids in (events.user_ids, events.item_ids):
        digest.update(json.dumps(ids.to_pylist()).encode())
    return digest.hexdigest()


def folder_for(root: Path, log: str, settings: Settings) -> Path:
    """Another log, seed or parameter gets another folder. More models or shares do not."""
    deciding = dict.fromkeys(("positive_above", "min_core", "seed", "structure"), True)
    chosen: Any = deciding | {"benchmark": {"params", "mask_seen", "seeds"}}
    key = json.dumps([version("recdq"), log, settings.model_dump(include=chosen)], sort_keys=True)
    folder = root / blake2b(key.encode(), digest_size=8).hexdigest()
    folder.mkdir(parents=True, exist_ok=True)
    return folder


def remembered(folder: Path, name: str, compute: Callable[[], dict]) -> dict:
    """The record appears at once, so a killed study leaves no half result."""
    record, draft = folder / f"{name}.json", folder / f"{name}.draft"
    if not record.exists():
        draft.write_text(json.dumps(compute()), encoding="utf-8")
        draft.replace(record)
    return json.loads(record.read_bytes())
