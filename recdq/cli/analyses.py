"""Commands that run the two papers' analyses and studies."""

import datetime as dt
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from recdq.cli import show
from recdq.cli.options import READING, Command, Date, Given, Json, Out, with_options

if TYPE_CHECKING:
    from pydantic import BaseModel

    from recdq.publish.report.page import Page
    from recdq.settings import Settings

CHECKPOINTS = "checkpoints"
Logs = Annotated[
    list[str] | None, typer.Argument(help="The logs to compare [every dataset in recdq.yaml].")
]
Entries = Annotated[int | None, typer.Option(min=1000, help="Entries in a sample [100,000].")]
_ACROSS_LOGS = [name for name in READING if name not in ("log", "window_days", "min_core")]

study = typer.Typer(
    help="Run the structural-complexity paper's experiments. Call one again to resume it.",
    no_args_is_help=True,
    rich_markup_mode=None,
)


@with_options(*READING, "models", "split_column", "store")
def analyze(given: Given, out: Out, date: Date = None, as_json: Json = False) -> None:
    """Explain which users each model fails, with the coherence paper's regressions."""
    import pyarrow.parquet as pq

    from recdq.analysis import analyze as analysis
    from recdq.events.rows import to_events
    from recdq.publish.report.analysis import analysis_page

    summary = analysis.analyze(to_events(given.log(date).rows), given.settings)
    out.mkdir(parents=True, exist_ok=True)
    pq.write_table(analysis.effects_table(summary), out / "effects.parquet")
    page = analysis_page(summary)
    _deliver("analysis", summary, page, out, given, [given.settings], date, as_json)


@study.command(cls=Command)
@with_options(*READING, "models", "shares", "store")
def sampling(given: Given, out: Out, date: Date = None, as_json: Json = False) -> None:
    """Train on 10% to 100% of each user's entries, chosen in four ways."""
    from recdq.analysis.studies.sampling import SHARES, study_sampling
    from recdq.events.rows import to_events
    from recdq.publish.report.sampling import sampling_page

    # The configured shares are the nightly benchmark's, and too few for a curve.
    shares = given.settings.benchmark.shares if given.options["shares"] else SHARES
    events = to_events(given.log(date).rows)
    summary = study_sampling(events, given.settings, out / CHECKPOINTS, shares)
    _write_table(summary.points, out / "sampling.parquet")
    _deliver(
        "sampling", summary, sampling_page(summary), out, given, [given.settings], date, as_json
    )


@study.command(cls=Command)
@with_options(*_ACROSS_LOGS, "models", "store")
def predictability(
    given: Given, out: Out, logs: Logs = None, entries: Entries = None, as_json: Json = False
) -> None:
    """Set several logs' RMSE_SC and d_spec against their best model's accuracy."""
    from recdq.analysis.studies.predictability import study_predictability
    from recdq.analysis.studies.subsample import TARGET
    from recdq.publish.report.across_logs import predictability_page

    datasets = _datasets(given, logs)
    summary = study_predictability(datasets, out / CHECKPOINTS, entries or TARGET)
    _write_table(summary.scores, out / "predictability.parquet")
    page = predictability_page(summary)
    _deliver("predictability", summary, page, out, given, datasets, None, as_json)


@study.command(cls=Command)
@with_options(*_ACROSS_LOGS, "models", "store")
def sensitivity(
    given: Given, out: Out, logs: Logs = None, entries: Entries = None, as_json: Json = False
) -> None:
    """Measure RMSE_SC of one or more logs over a grid of p and alpha."""
    from recdq.analysis.studies.sensitivity import study_sensitivity
    from recdq.analysis.studies.subsample import TARGET
    from recdq.publish.report.across_logs import sensitivity_page

    datasets = _datasets(given, logs)
    summary = study_sensitivity(datasets, out / CHECKPOINTS, entries or TARGET)
    _write_table(summary.grid, out / "sensitivity.parquet")
    _deliver("sensitivity", summary, sensitivity_page(summary), out, given, datasets, None, as_json)


def _datasets(given: Given, logs: list[str] | None) -> list["Settings"]:
    from recdq.settings import load_datasets, load_settings

    if logs:
        return [load_settings(**given.options, log=log) for log in logs]
    return load_datasets(**given.options)


def _write_table(rows: list, path: Path) -> None:
    import pyarrow as pa
    import pyarrow.parquet as pq

    pq.write_table(pa.Table.from_pylist([row.model_dump() for row in rows]), path)


def _deliver(
    kind: str,
    summary: "BaseModel",
    page: "Page",
    out: Path,
    given: Given,
    datasets: list["Settings"],
    date: dt.date | None,
    as_json: bool,
) -> None:
    """A copy of the report goes to the store that was named, or that has the dataset's nights."""
    from recdq.publish.report.index import file_report
    from recdq.store.folder import REPORT, DatasetStore

    html = page.html().encode()
    (out / REPORT).write_bytes(html)
    (out / f"{kind}.json").write_text(summary.model_dump_json(indent=2) + "\n", encoding="utf-8")
    for settings in datasets:
        store = DatasetStore(settings.store, settings.dataset)
        if given.options["store"] or store.exists():
            file_report(store, date or settings.today(), kind, html)
    if as_json:
        show.print_json(summary.model_dump(mode="json"))
        return
    show.say("\n".join([f"{page.verdict}.", *(f"  {finding}" for finding in page.findings)]))
    show.say(f"\nTables are in {out}, and the report is {out / REPORT}")
