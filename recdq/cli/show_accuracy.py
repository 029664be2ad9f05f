"""A benchmark or an evaluation as a person reads it, on standard output."""

from typing import TYPE_CHECKING

from recdq.cli.show import line, say, table

if TYPE_CHECKING:
    from recdq.analysis.summary import Reproduction
    from recdq.benchmark.summary import ArmSummary, BenchmarkSummary


def benchmark(summary: "BenchmarkSummary") -> None:
    line("Benchmark", f"{summary.split} {summary.test_users:,} test users.")
    if summary.repeat_share:
        line("", f"{summary.repeat_share:.0%} of test rows repeat an item that the user had.")
    for note in summary.notes:
        line("", note)
    say()
    header = ("model", "recipe", "data", "NDCG@10", "against vanilla", "verdict", "fit")
    table(header, [_arm(arm) for arm in summary.arms if not arm.error])
    for arm in summary.arms:
        if arm.error:
            say(f"  {arm.model} {arm.recipe} failed: {arm.error}")


def _arm(arm: "ArmSummary") -> tuple[str, ...]:
    change = "" if arm.rpa is None else f"{arm.rpa:+.0f}%"
    if arm.rpa_low is not None and arm.rpa_high is not None:
        change += f" ({arm.rpa_low:+.0f} to {arm.rpa_high:+.0f})"
    if change and arm.judged_on != "all":
        change += f" on {arm.judged_on}"
    data = "" if arm.data_share is None else f"{arm.data_share:.0%}"
    fit = "" if arm.fit_seconds is None else f"{arm.fit_seconds:.1f} s"
    ndcg = f"{arm.metrics['ndcg@10']:.4f}"
    return (arm.model, arm.recipe, data, ndcg, change, arm.verdict or "", fit)


def reproduction(found: "Reproduction") -> None:
    from recdq.publish.report.wording import NAMES, ranged

    if found.problem:
        say(f"  No coherence reproduction. {found.problem}")
    for name, listed in found.listed.items():
        r = ranged(found.correlations.get(name), ".2f")
        means = f"{listed.mean:.2f} in lists, {found.own[name].mean:.2f} in histories"
        say(f"  {NAMES[name]}: {means}; correlation {r}")
