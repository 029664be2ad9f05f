"""A benchmark or an evaluation as a person reads it, on standard output."""

from typing import TYPE_CHECKING

from recdq.cli.show import line, say, table

if TYPE_CHECKING:
    from recdq.analysis.summary import Reproduction
    from recdq.benchmark.summary import (
        ArmSummary,
        BenchmarkSummary,
        EvaluationSummary,
        ListsSummary,
        ModelSummary,
    )


def benchmark(summary: "BenchmarkSummary") -> None:
    line("Benchmark", f"{summary.split} {summary.test_users:,} test users.")
    if summary.repeat_share:
        line("", f"{summary.repeat_share:.0%} of test rows repeat an item that the user had.")
    for note in summary.notes:
        line("", note)
    say()
    header = ("model", "recipe", "data", "NDCG@10", "fit", "against vanilla", "verdict", "for")
    table(header, [row for arm in summary.arms if not arm.error for row in _arm(arm)])
    for arm in summary.arms:
        if arm.error:
            say(f"  {arm.model} {arm.recipe} failed: {arm.error}")
    if len(summary.models) > 1:
        say("\n  Vanilla models, with the best sellers for users whom they cannot serve:")
        columns = ("model", "NDCG@10", f"against {summary.models[0].model}", "verdict")
        table(columns, map(_model, summary.models))
    if summary.recommendation:
        say("\n  " + "\n  ".join(summary.recommendation.sentences))


def _arm(arm: "ArmSummary") -> list[tuple[str, ...]]:
    """A line for each of its verdicts."""
    data = "" if arm.data_share is None else f"{arm.data_share:.0%}"
    fit = "" if arm.fit_seconds is None else f"{arm.fit_seconds:.1f} s"
    own = (arm.model, arm.recipe, data, f"{arm.metrics['ndcg@10']:.4f}", fit)
    verdicts = [(c.change, c.verdict, c.whom(segment)) for segment, c in arm.contrasts.items()]
    return [
        (*(("",) * len(own) if nth else own), *cells)
        for nth, cells in enumerate(verdicts or [("", "", "")])
    ]


def _model(model: "ModelSummary") -> tuple[str, ...]:
    found = model.against_best
    return (
        model.model,
        f"{model.ndcg:.4f}",
        *((found.change, found.verdict) if found else ("", "")),
    )


def evaluation(summary: "EvaluationSummary") -> None:
    from recdq.benchmark.segments import COLD, DECILES

    everyone: list[ListsSummary] = [summary, *summary.challengers]
    sentences = [summary.sentence or "", *(each.sentence for each in summary.challengers)]
    say("\n".join(dict.fromkeys(sentences)) + "\n")
    figures = {metric: [f"{e.metrics[metric]:.4f}" for e in everyone] for metric in summary.metrics}
    for name, ndcg in zip((COLD, *DECILES), zip(*map(_by_cs, everyone), strict=True), strict=True):
        figures[f"ndcg@10, {name}"] = ["-" if value is None else f"{value:.4f}" for value in ndcg]
    figures["users with a list"] = [f"{each.list_coverage:.1%}" for each in everyone]
    figures["catalogue listed"] = [f"{each.catalogue_coverage:.1%}" for each in everyone]
    table(("", *(each.name for each in everyone)), [(n, *cells) for n, cells in figures.items()])
    say()
    for each in everyone:
        for finding in each.findings:
            say(f"  {each.name}: {finding}")
    for note in summary.notes:
        say(f"  {note}")


def _by_cs(lists: "ListsSummary") -> list[float | None]:
    return [lists.cold_ndcg, *lists.ndcg_by_decile]


def reproduction(found: "Reproduction") -> None:
    from recdq.publish.report.wording import NAMES, ranged

    if found.problem:
        say(f"  No coherence reproduction. {found.problem}")
    for name, listed in found.listed.items():
        r = ranged(found.correlations.get(name), ".2f")
        means = f"{listed.mean:.2f} in lists, {found.own[name].mean:.2f} in histories"
        say(f"  {NAMES[name]}: {means}; correlation {r}")
