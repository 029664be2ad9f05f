"""The reports of `recdq study predictability` and `recdq study sensitivity`."""

from statistics import fmean

from recdq.analysis.studies.summary import (
    COMPLEXITIES,
    MIN_LOGS,
    Association,
    GridScore,
    PredictabilitySummary,
    SensitivitySummary,
)
from recdq.analysis.summary import Interval
from recdq.benchmark.metrics import HEADLINE
from recdq.publish.report import charts
from recdq.publish.report.page import Chart, Page, Section, Table
from recdq.publish.report.wording import NAMES, capital, counted, ranged

SAME_ORDER = 0.9
_VERDICTS = {
    "negative": "Logs with a higher RMSE_SC are harder to predict",
    "positive": "Here logs with a higher RMSE_SC are easier to predict, not harder",
    "inconclusive": "Inconclusive: these logs cannot show whether RMSE_SC predicts accuracy",
}


def predictability_page(summary: PredictabilitySummary) -> Page:
    main = next(a for a in summary.associations if a.metric == HEADLINE)
    found = "there is no correlation to give"
    if main.r:
        found = f"its correlation with the best model's NDCG@10 is {ranged(main.r, '+z.2f')}"
    advice = "Compare RMSE_SC between logs only on samples of equal size, as here."
    if main.verdict == "inconclusive":
        advice = "Use RMSE_SC to follow one log over time, and not to rank logs."
        if main.logs < MIN_LOGS:
            advice += f" A verdict needs {MIN_LOGS} logs or more."
    return Page(
        subject=f"{counted(len(summary.datasets), 'log')} · predictability study",
        verdict=_VERDICTS[main.verdict],
        findings=[
            f"RMSE_SC was measured on three samples of each of {counted(main.logs, 'log')}. Under "
            f"a random split, {found}. Each log counts once, as its samples are not independent.",
            f"The best of {', '.join(summary.models)} was chosen on validation rows.",
            *summary.notes,
        ],
        advice=[advice],
        sections=[
            _split_section(summary, s) for s in dict.fromkeys(a.split for a in summary.scores)
        ],
    )


def _split_section(summary: PredictabilitySummary, split: str) -> Section:
    drawn = []
    for complexity in COMPLEXITIES:
        series: dict[str, list] = {}
        for row in summary.scores:
            if (row.split, row.metric) == (split, HEADLINE):
                series.setdefault(row.dataset, []).append((getattr(row, complexity), row.accuracy))
        svg = charts.groups(series, f"{NAMES[complexity]} (ratio)", "Best NDCG@10 (0 to 1)")
        drawn.append(Chart(f"Accuracy against {NAMES[complexity]}", svg, "A point is a sample."))
    rows = [
        (NAMES[a.complexity], NAMES[a.metric], str(a.logs), ranged(a.r, "+z.2f"), a.verdict)
        for a in summary.associations
        if a.split == split
    ]
    header = ("Measure", "Accuracy", "Logs", f"r ({summary.confidence:.0%} interval)", "Verdict")
    order = "at random" if split == "random" else "in time order"
    text = [f"Each user's interactions are split 80/10/10 {order}."]
    return Section(f"{capital(split)} split", text, drawn, [Table("Correlations", header, rows)])


def sensitivity_page(summary: SensitivitySummary) -> Page:
    drawn, findings = [], []
    for dataset in summary.datasets:
        series = _curves([cell for cell in summary.grid if cell.dataset == dataset])
        means = [interval.value for curve in series.values() for _, interval in curve]
        findings.append(f"{dataset} from {min(means):.2f} to {max(means):.2f}")
        drawn.append(
            Chart(dataset, charts.curves(series, "α (share)", "RMSE_SC (ratio)", zero=False))
        )
    text = ["Lines are means of three samples of each log, and bands are their range."]
    sections = [Section("RMSE_SC over the grid", text, drawn)]
    verdict, agreement = "RMSE_SC depends on how the log is disturbed", []
    if summary.order_agreement is not None:
        steady = summary.order_agreement >= SAME_ORDER
        verdict = f"The order of the logs by RMSE_SC {'hardly ' * steady}depends on p and α"
        agreement = [
            "Any two settings put the logs in orders whose rank correlation is at least "
            f"{summary.order_agreement:.2f}."
        ]
        sections.append(_correlations_section(summary.associations))
    return Page(
        subject=f"{counted(len(summary.datasets), 'log')} · sensitivity study",
        verdict=verdict,
        findings=[
            f"Over p and α, RMSE_SC runs for {'; '.join(findings)}.",
            *agreement,
            *summary.notes,
        ],
        advice=["Keep `structure.p` and `structure.alpha` the same wherever you compare values."],
        sections=sections,
    )


def _curves(cells: list[GridScore]) -> dict[str, list[tuple[float, Interval]]]:
    samples: dict[tuple[float, float], list[float]] = {}
    for cell in cells:
        samples.setdefault((cell.p, cell.alpha), []).append(cell.rmse_sc)
    series: dict[str, list] = {}
    for (p, alpha), values in samples.items():
        interval = Interval(value=fmean(values), low=min(values), high=max(values))
        series.setdefault(f"p = {p:g}", []).append((alpha, interval))
    return series


def _correlations_section(associations: list[Association]) -> Section:
    by_chart: dict[str, dict[str, list]] = {}
    for found in associations:
        if found.r:
            series = by_chart.setdefault(f"{NAMES[found.metric]}, {found.split} split", {})
            series.setdefault(f"p = {found.p:g}", []).append((found.alpha, found.r))
    drawn = [Chart(t, charts.curves(s, "α (share)", "r (-1 to 1)")) for t, s in by_chart.items()]
    unclear = sum(found.verdict == "inconclusive" for found in associations)
    text = [
        "The correlation over logs between RMSE_SC and the best model's accuracy, in its interval. "
        f"{unclear} of {len(associations)} are inconclusive; a verdict needs {MIN_LOGS} logs."
    ]
    return Section("What it says of accuracy", text, drawn)
