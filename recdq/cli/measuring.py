"""Commands that measure a log or its models once, outside the nightly run."""

import datetime as dt
import json
from pathlib import Path
from typing import Annotated

import typer

from recdq.cli import show, show_accuracy
from recdq.cli.options import READING, TRAINING, Date, Given, Json, Out, date_option, with_options
from recdq.errors import RecdqError


@with_options(*READING, "skip")
def score(given: Given, out: Out, date: Date = None, as_json: Json = False) -> None:
    """Write S and CS for every user, and RMSE_SC for every interaction."""
    from recdq.events.rows import to_events
    from recdq.night.scoring import score_events, summary_of

    log = given.log(date)
    scored = score_events(to_events(log.rows), given.settings)
    summary = summary_of(log, scored, given.settings)
    out.mkdir(parents=True, exist_ok=True)
    scored.write(out)
    (out / "summary.json").write_text(json.dumps(summary, indent=2) + "\n")
    if as_json:
        show.print_json(summary)
        return
    show.intake(log.intake())
    show.scores(scored.scores)
    show.say(f"\nTables are in {out}")


@with_options(*READING, *TRAINING)
def benchmark(
    given: Given,
    out: Out,
    date: Date = None,
    tuned: Annotated[bool, typer.Option("--tune", help="Tune every arm first.")] = False,
    as_json: Json = False,
) -> None:
    """Train each model under each recipe, compare them, and save the one to use."""
    import pyarrow.parquet as pq

    from recdq.benchmark import stages
    from recdq.events.rows import to_events
    from recdq.night.sequence import check_call
    from recdq.store.folder import BENCHMARK, MODELS

    check_call(given.settings)
    log = given.log(date)
    table, summary = stages.run(to_events(log.rows), given.settings, tuned, out / MODELS)
    out.mkdir(parents=True, exist_ok=True)
    pq.write_table(table, out / BENCHMARK)
    (out / "benchmark.json").write_text(summary.model_dump_json(indent=2) + "\n", encoding="utf-8")
    if as_json:
        show.print_json(summary.model_dump(mode="json"))
    else:
        show.intake(log.intake())
        show_accuracy.benchmark(summary)
        show.say(f"\nTables and models are in {out}")
    if all(arm.error for arm in summary.arms):
        raise RecdqError(f"No model could be trained: {summary.arms[0].error}")


@with_options(*READING, *TRAINING, "store", "trials", "minutes")
def tune(given: Given, date: Date = None, as_json: Json = False) -> None:
    """Search for each arm's best parameters, and store them for later nights."""
    from recdq.night import retraining

    tuning = retraining.tune(given.settings, given.date(date))
    if as_json:
        show.print_json(tuning.model_dump(mode="json"))
        return
    show.say(f"Nights from {tuning.date} on will use:")
    rows = [
        (arm, json.dumps(params) if params else "defaults") for arm, params in tuning.params.items()
    ]
    show.table(("arm", "parameters"), rows)


@with_options(*READING, "store", "slices", "textfile", "pushgateway")
def evaluate(
    given: Given,
    lists: Annotated[
        list[str],
        typer.Option(
            help="Top-K lists: user, item, rank. Repeat it to set challengers against the first.",
            metavar="FILE",
        ),
    ],
    date: Annotated[dt.date, date_option(help="The first day on which the lists were shown.")],
    days: Annotated[int, typer.Option(min=1, help="Days of events to judge them on.")] = 1,
    out: Annotated[
        Path | None,
        typer.Option(help="A folder for the comparison and a table by user.", metavar="DIR"),
    ] = None,
    as_json: Json = False,
) -> None:
    """Judge your own recommenders' lists on the events that followed, and say which to ship."""
    from recdq.operations.evaluation import evaluate_lists

    evaluation, path = evaluate_lists(given.settings, lists, date, days, out)
    if as_json:
        show.print_json(
            evaluation.summary.model_dump() | evaluation.model_dump(include={"reproduction"})
        )
        return
    show_accuracy.evaluation(evaluation.summary)
    if evaluation.reproduction:
        show_accuracy.reproduction(evaluation.reproduction)
    show.say(f"\nTables are in {out}" if out else f"\nThe table is {path}")
