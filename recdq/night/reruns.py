"""A rerun replaces its night, but must not lose what the night had."""

import math
import shutil
from pathlib import Path

from recdq.drift.incidents import is_same
from recdq.drift.results import Incident
from recdq.night.run import RefusedError, Run, store_of
from recdq.settings import Settings
from recdq.storage.paths import Place, files_under, write_whole
from recdq.store.folder import BENCHMARK, INTERACTIONS, MODELS, QUARANTINE, SUSPECTS
from recdq.store.records import Night, Scores
from recdq.store.tables import ITEMS, NIGHT_INTERACTIONS

_STRUCTURE = ("rmse", "rmse_sc", "rmse_sc_error", "d_sc", "d_spec", "structure_note")
_PLACEMENT = ("device", "gpu_problem")
# The settings that say where things are or how they run, and not what a night finds.
_PLUMBING = {
    "store",
    "log",
    "skip",
    "device",
    "cluster",
    "schedule",
    "airflow",
    "benchmark",
    "privacy",
}


class WouldLoseError(RefusedError):
    """The stored night was kept, because this run has lost something that it had."""


def replaced_by(run: Run, settings: Settings) -> Night | None:
    stored = store_of(settings).readable_night(run.date)
    return stored if stored and stored.run != run.folder.name else None


def refuse_loss(night: Night, stored: Night | None) -> None:
    """`night` may be a draft at any stage."""
    if stored is None or not stored.succeeded:
        return
    if not (loss := _lost_days(night, stored) or _lost_results(night, stored)):
        return
    raise WouldLoseError(
        f"{night.date} was stored as {stored.status} and is kept, because {loss}; mend that, or "
        "pass --replace to store this run in its place."
    )


def _lost_days(night: Night, stored: Night) -> str | None:
    if night.whole_log or stored.whole_log:
        return (
            "this run cannot tell the log's nights apart"
            if night.whole_log > stored.whole_log
            else None
        )
    now, before = night.rows_by_day(), stored.rows_by_day()
    first = night.date.toordinal() - night.settings["window_days"]
    # A few strays, such as a wrong clock leaves on another day, may go when they are mended.
    usual = sorted(rows for rows in before.values() if rows) or [0]
    had = [
        d
        for d, rows in before.items()
        if rows and d.toordinal() > first and 20 * rows >= usual[len(usual) // 2]
    ]
    lost = [date for date in {*had, night.date} if not now.get(date)]
    is_mended = night.rows_tonight != stored.rows_tonight or night.content != (
        stored.content or night.content
    )
    if lost and (night.date in lost or not is_mended or 2 * len(lost) > len(had)):
        days = f"{len(lost)} days from {min(lost)}" if len(lost) > 1 else str(lost[0])
        return f"the log no longer has rows for {days}"
    # Nights of version 0.1 say only how many rows their whole window had.
    same_reading = all(
        night.settings[key] == stored.settings.get(key) for key in ("window_days", "table", "query")
    )
    rows, earlier_rows = (
        n.intake.rows_read + n.rows_forgotten - n.rows_tonight for n in (night, stored)
    )
    if (
        not stored.window_rows
        and same_reading
        and not is_mended
        and rows < earlier_rows - stored.rows_tonight // 2
    ):
        return f"its window has lost {earlier_rows - rows:,} rows"
    return None


def _lost_results(night: Night, stored: Night) -> str | None:
    if stored.was_judged and night.status == "warming_up":
        return f"this run has too few earlier nights to judge it ({night.reason})"
    is_short = any(each.kind == "missing_events" and not each.days for each in night.incidents)
    if is_short and stored.status == "ok" and night.rows_tonight < stored.rows_tonight:
        return f"its day has lost {stored.rows_tonight - night.rows_tonight:,} rows"
    if not (changed := changed_settings(night, stored)):
        return None
    if night.basis != stored.basis and (skipped := _skipped(night, stored)):
        return f"with the changed {', '.join(changed)} its {skipped[0]} cannot be skipped and kept"
    unjudged = stored.was_judged and night.status == "too_small" and not night.closed
    if not night.succeeded or unjudged or (stored.scores and night.scores_note):
        why = night.scores_note or night.reason
        return f"with the changed {', '.join(changed)} this run could not do as much ({why})"
    return None


def _skipped(night: Night, stored: Night) -> list[str]:
    """The stages that this run skips, and of which the stored night has results."""
    had = {"structure": stored.scores and stored.scores.rmse_sc, "benchmark": stored.benchmark}
    return [name for name in night.settings["skip"] if had[name]]


def changed_settings(night: Night, stored: Night) -> list[str]:
    def differs(now: object, before: object) -> bool:
        """A setting that the stored night's version lacked has not been changed."""
        if isinstance(now, dict) and isinstance(before, dict):
            return any(differs(now[key], before[key]) for key in now.keys() & before.keys())
        return now != before

    shared = (night.settings.keys() & stored.settings.keys()) - _PLUMBING
    return sorted(key for key in shared if differs(night.settings[key], stored.settings[key]))


def keep_alarm(run: Run, night: Night, stored: Night | None, settings: Settings) -> Night:
    """Only other rows, or a person, end an incident. Other settings do not."""
    if not (
        stored
        and stored.status == "drift"
        and stored.content == night.content
        and night.status == "ok"
    ):
        return night
    marks = store_of(settings).marks()
    if not changed_settings(night, stored) or all(
        marks.accepts(i, night.date) for i in stored.incidents
    ):
        return night
    _copy(store_of(settings).run_folder(stored), run.folder, QUARANTINE, SUSPECTS)
    return night.model_copy(
        update={name: getattr(stored, name) for name in ("status", "reason", "drift", "incidents")}
    )


def with_skipped_stages(run: Run, night: Night, stored: Night | None, settings: Settings) -> Night:
    """A stage that a rerun skips keeps its earlier results, if they are of the same settings."""
    if stored is None or not stored.scores or not night.scores or night.basis != stored.basis:
        return night
    old, night = store_of(settings).run_folder(stored), night.model_copy(deep=True)
    assert night.scores is not None
    if "structure" in (skipped := _skipped(night, stored)):
        _copy(old, run.folder, INTERACTIONS, NIGHT_INTERACTIONS, ITEMS)
        night.scores = night.scores.model_copy(
            update={name: getattr(stored.scores, name) for name in _STRUCTURE + _PLACEMENT}
        )
        night.scores.distributions = stored.scores.distributions | night.scores.distributions
        night.kept_stages.append("structure")
    if "benchmark" in skipped:
        _copy(old, run.folder, BENCHMARK, f"{MODELS}/")
        night.benchmark = stored.benchmark
        night.accuracy = stored.accuracy
        night.explanation = stored.explanation
        night.kept_stages.append("benchmark")
    changed = not _is_same_matrix(night.scores, stored.scores)
    night.outdated_stages = [name for name in skipped if changed or name in stored.outdated_stages]
    return night


def _is_same_matrix(one: Scores, other: Scores) -> bool:
    figures = ("users", "items", "interactions", "mean_surprise", "mean_conditional_surprise")
    return all(math.isclose(getattr(one, f), getattr(other, f), rel_tol=1e-5) for f in figures)


def renamed(night: Night, stored: Night | None) -> dict[str, Incident]:
    """The stored night's incidents, by the ids under which this run has found them again.

    An id holds the first date, which moves when earlier nights are judged or mended.
    """
    ids = {each.id for each in night.incidents}
    gone = [each for each in stored.incidents if each.id not in ids] if stored else []
    return {new.id: old for new in night.incidents for old in gone if is_same(new, old)}


def with_history_of(night: Night, stored: Night | None) -> Night:
    """An incident that is found again does not page again, and one that is not was mended."""
    earlier = {each.id: each for each in stored.incidents} if stored else {}
    earlier, incidents, found = renamed(night, stored) | earlier, [], set()
    for incident in night.incidents:
        same = earlier.get(incident.id, incident)
        opened_at = incident.opened_at or same.opened_at or night.stored_at
        incidents.append(incident.model_copy(update={"opened_at": opened_at}))
        found |= {incident.id, same.id}
    before = {each.id: each for each in (*stored.mended, *stored.incidents)} if stored else {}
    mended = [each for name, each in before.items() if name not in found]
    return night.model_copy(update={"incidents": incidents, "mended": mended})


def keep_acceptances(night: Night, stored: Night | None, settings: Settings) -> None:
    """What a user accepted stays accepted under its new id."""
    store, new_ids = store_of(settings), {o.id: new for new, o in renamed(night, stored).items()}
    known = store.marks().new_normals if new_ids else []
    if more := [
        normal.model_copy(update={"incident": new_ids[normal.incident]})
        for normal in known
        if normal.incident in new_ids
        and new_ids[normal.incident] not in {n.incident for n in known}
    ]:
        store.change_marks(lambda marks: marks.new_normals.extend(more))


def _copy(source: Place, target: Place, *names: str) -> None:
    """Files, or folders whose names end in a slash. The old run is about to be deleted."""
    for name in (file.name for file in files_under(source) if file.name.startswith(names)):
        if isinstance(source, Path) and isinstance(target, Path):
            (target / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(source / name, target / name)
        else:
            write_whole(target / name, (source / name).read_bytes())
