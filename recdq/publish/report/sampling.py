"""The report of `recdq study sampling`."""

from recdq.analysis.studies.summary import CurvePoint, SamplingSummary
from recdq.analysis.summary import Interval
from recdq.benchmark.metrics import HEADLINE
from recdq.publish.report import charts
from recdq.publish.report.page import Chart, Page, Section, Table
from recdq.publish.report.wording import NAMES, UNKNOWN, counted, ranged

DRAWN = ("ndcg@10", "mrr@10", "recall@10")  # with one test item, precision moves as recall does


def sampling_page(summary: SamplingSummary) -> Page:
    judged = [point for point in summary.points if point.metric == HEADLINE and point.verdict]
    better = [point for point in judged if point.verdict == "better"]
    level = [point for point in judged if point.verdict == "level"]
    worse = sum(point.verdict == "worse" for point in judged)
    contests = [point.against_random for point in judged if point.against_random]
    findings = [
        f"Of {counted(len(judged), 'sample')}, {len(better)} beat all the data on NDCG@10, "
        f"{len(level)} came level and {worse} lost. The rest are inconclusive.",
        f"sc-low beat a random sample of the same size in {contests.count('better')} of "
        f"{counted(len(contests), 'comparison')}, and lost in {contests.count('worse')}.",
        *(f"{arm} failed. {reason}" for arm, reason in summary.failures.items()),
    ]
    verdict, advice = "No sample was shown to beat all the data", "Keep training on all the data."
    if better or level:
        best = (
            max(better, key=lambda p: p.rpa or 0) if better else min(level, key=lambda p: p.share)
        )
        if better:
            verdict = f"{best.model} did better on a {best.share:.0%} {best.recipe} sample"
        advice = (
            f"{best.recipe} at {best.share:.0%} was picked out on the test rows, so confirm it on "
            f"later days before you rely on it: `recdq benchmark --models {best.model} "
            f"--recipes {best.recipe} --shares {best.share:g}`."
        )
    how = (
        f"{summary.split.split} Each model learns from, and recommends from, only the sample of "
        f"each user's history. Bands are {summary.confidence:.0%} intervals, widened for the "
        "number of comparisons; the widening is least for NDCG@10, which decides."
    )
    models = dict.fromkeys(point.model for point in summary.points)
    return Page(
        subject=f"{summary.dataset} · sampling study",
        verdict=verdict,
        findings=findings,
        advice=[advice],
        figures={"Test users": f"{summary.split.test_users:,}"},
        sections=[
            Section("How it was tested", [how, *summary.split.notes]),
            *(_model_section(m, [p for p in summary.points if p.model == m]) for m in models),
        ],
    )


def _model_section(model: str, points: list[CurvePoint]) -> Section:
    recipes = list(dict.fromkeys(point.recipe for point in points))
    drawn = []
    for metric in DRAWN:
        series: dict[str, list] = {recipe: [] for recipe in recipes}
        for point in points:
            if point.metric == metric and (rpa := _rpa(point)):
                series[point.recipe].append((100 * point.share, rpa))
        if any(series.values()):
            svg = charts.curves(series, "Share of each history kept (%)", "RPA (%)")
            drawn.append(Chart(f"{model}: RPA in {NAMES[metric]}", svg))
    cells: dict[float, dict[str, str]] = {}
    for point in points:
        if point.metric == HEADLINE and point.verdict:
            cell = f"{ranged(_rpa(point), '+.1f')} {point.verdict}"
            cells.setdefault(point.share, {})[point.recipe] = cell
    rows = [(f"{s:.0%}", *(own.get(r, UNKNOWN) for r in recipes)) for s, own in cells.items()]
    table = Table("RPA in NDCG@10 (%)", ("Share", *recipes), rows)
    text = [] if drawn else [f"{model} has no hits with all the data, so there is no RPA."]
    return Section(model, text, drawn, [table])


def _rpa(point: CurvePoint) -> Interval | None:
    if point.rpa is None:
        return None
    return Interval(value=point.rpa, low=point.rpa_low, high=point.rpa_high)
