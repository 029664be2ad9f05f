"""Commands that serve the store's pages, and give its metrics to Prometheus."""

import os
import sys
from contextlib import suppress
from pathlib import Path
from typing import Annotated

import typer

from recdq.cli.options import Given, with_options


@with_options("store")
def serve(
    given: Given,
    port: Annotated[int, typer.Option(envvar="RECDQ_PORT", help="0 takes a free one.")] = 9464,
    host: Annotated[
        str, typer.Option(envvar="RECDQ_HOST", help="The address to listen on.")
    ] = "127.0.0.1",
) -> None:
    """Serve /metrics, /healthz and the pages, which need loopback or RECDQ_TOKEN."""
    from recdq.publish.server import TOKEN_VARIABLE, Server

    token = os.environ.get(TOKEN_VARIABLE, "")
    with Server(given.store(), host, port, token) as server, suppress(KeyboardInterrupt):
        print(f"Serving http://{host}:{server.server_port}/metrics", file=sys.stderr)
        if server.is_private or token:
            print(f"The pages are at http://{host}:{server.server_port}/", file=sys.stderr)
        server.serve_forever()


@with_options("store", "textfile", "pushgateway")
def export(
    given: Given,
    openmetrics: Annotated[
        Path | None, typer.Option(help="Write every past night here, for promtool to import.")
    ] = None,
    rules_and_dashboards: Annotated[
        Path | None,
        typer.Option(help="Copy the alert rules and Grafana's files here.", metavar="DIR"),
    ] = None,
) -> None:
    """Print the metrics or send them on, or copy out the alert rules and dashboards."""
    from recdq.publish.export import past_nights, scrape, send
    from recdq.publish.shipped import copy_monitoring
    from recdq.settings import load_datasets
    from recdq.storage.paths import write_whole

    if rules_and_dashboards:
        print(*copy_monitoring(rules_and_dashboards), sep="\n")
        if not (openmetrics or given.options["textfile"] or given.options["pushgateway"]):
            return  # this much needs no store
    datasets = given.datasets()
    targets = {settings.export for settings in load_datasets(**given.options | {"dataset": None})}
    if openmetrics:
        write_whole(openmetrics, past_nights(datasets))
    elif targets := {target for target in targets if target.textfile or target.pushgateway}:
        for target in targets:
            send(given.store(), target)
    else:
        print(scrape(datasets).decode(), end="")
