"""Every command, in the order of `recdq --help`."""

from typing import Annotated

import typer

from recdq.cli import (
    analyses,
    baselines,
    exporting,
    incidents,
    measuring,
    nights,
    privacy,
    starting,
)
from recdq.cli.options import Command

app = typer.Typer(
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)


def _print_version(asked: bool) -> None:
    if asked:
        from importlib.metadata import version

        print(f"recdq {version('recdq')}")
        raise typer.Exit


@app.callback()
def recdq(
    version: Annotated[
        bool, typer.Option("--version", help="Print the version.", callback=_print_version)
    ] = False,
) -> None:
    """Nightly data-quality checks, difficulty scores and drift alerts for recommenders."""


for command in (
    starting.demo,
    starting.init,
    nights.run,
    nights.backfill,
    nights.history,
    incidents.incidents,
    incidents.quarantine,
    incidents.clean,
    exporting.serve,
    exporting.export,
    baselines.drill,
    baselines.mark,
    baselines.rebaseline,
    privacy.forget,
    privacy.prune,
    measuring.score,
    measuring.benchmark,
    measuring.tune,
    measuring.evaluate,
    analyses.analyze,
):
    app.command(cls=Command)(command)
app.add_typer(analyses.study, name="study")
