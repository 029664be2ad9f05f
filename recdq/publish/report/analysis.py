"""The report of `recdq analyze`."""

from recdq.analysis.summary import MEASURES, AnalysisSummary, Description, Interval, ModelRecall
from recdq.publish.report import charts
from recdq.publish.report.explanations import LOW_RELIABILITY, effects_section, reproduction_section
from recdq.publish.report.page import Chart, Page, Section, Table
from recdq.publish.report.wording import NAMES, in_points, number, ranged

_FORMS = {
    "": "{} by length",
    "_unnormalised": "{}, unnormalised",
    "_std": "{}: spread within a user",
}


def analysis_page(summary: AnalysisSummary) -> Page:
    trained = [recall for recall in summary.recalls if recall.overall]
    best = max(trained, key=lambda recall: recall.overall.value if recall.overall else 0)
    verdict, findings, advice = _conclusions(summary, best)
    return Page(
        subject=f"{summary.dataset} · analysis",
        verdict=verdict,
        findings=findings,
        advice=advice,
        figures={
            "Test users": f"{summary.split.test_users:,}",
            "Training interactions": f"{summary.split.train_rows:,}",
        },
        sections=[
            _recall_section(summary, trained),
            effects_section(summary.regressions, summary.confidence),
            reproduction_section(summary.reproductions, MEASURES[::-1]),
            _measures_section(summary.description),
        ],
    )


def _conclusions(summary: AnalysisSummary, best: ModelRecall) -> tuple[str, list[str], list[str]]:
    first, last = best.deciles[0], best.deciles[-1]
    findings = [
        f"The most accurate model, {best.model}, has a Recall@20 of {first.recall.value:.0%} in "
        f"decile {first.decile} and {last.recall.value:.0%} in decile {last.decile}. Their "
        f"histories average {first.mean_items:,.0f} and {last.mean_items:,.0f} items."
    ]
    if best.gap:
        findings[0] += f" The gap is {ranged(in_points(best.gap), '+z.0f')} points."
    profile = next(r for r in summary.regressions[1:] if r.model == best.model)
    effect = profile.effects.get("conditional_surprise")
    if effect and effect.sign:
        findings.append(
            "Among users of equal history length and Surprise, one standard deviation more CS "
            f"goes with {ranged(in_points(effect), '+z.1f')} points of Recall@20."
        )
        if min(profile.reliability.values()) < LOW_RELIABILITY:
            findings[-1] += " Histories are short, so take that figure as rough."
    elif effect:
        findings.append(
            "Among users of equal history length and Surprise, CS shows no clear effect of its own."
        )
    track = "Track accuracy by decile, since an average hides this: `recdq evaluate` does it."
    sign = best.gap.sign if best.gap else 0
    if sign > 0:
        advice = [track, "See whether another model or recipe helps there: `recdq benchmark`."]
        return "Users with less coherent tastes get worse recommendations", findings, advice
    if sign < 0:
        advice = [track, "Check whether the coherent users simply have short histories."]
        return "Here the most coherent users get the worse recommendations", findings, advice
    advice = ["Do not split users by CS on this evidence. A longer log would narrow the intervals."]
    return "No clear gap between the most and the least coherent users", findings, advice


def _recall_section(summary: AnalysisSummary, trained: list[ModelRecall]) -> Section:
    series = {r.model: [(d.conditional_surprise, d.recall) for d in r.deciles] for r in trained}
    deciles = trained[0].deciles
    lengths = {"": [(d.conditional_surprise, Interval(value=d.mean_items)) for d in deciles]}
    axis = "Mean CS of the decile (nats)"
    drawn = [
        Chart(
            "Recall@20 against CS",
            charts.curves(series, axis, "Recall@20 (0 to 1)"),
            f"A point for each decile, in its {summary.confidence:.0%} interval. Two can differ "
            "even where their intervals overlap.",
        ),
        Chart("History length against CS", charts.curves(lengths, axis, "Mean items in a history")),
    ]
    rows = [
        (r.model, *map(ranged, (r.overall, r.deciles[0].recall, r.deciles[-1].recall, r.gap)))
        for r in trained
    ]
    ends = (f"Decile {deciles[end].decile}" for end in (0, -1))
    failed = [f"{r.model} could not be trained. {r.problem}" for r in summary.recalls if r.problem]
    unseen = (
        f"On average {summary.test_pairs_unseen:.1%} of a user's history was never seen together "
        "with their held-out item."
    )
    text = [f"{summary.split.split} {unseen}", *summary.split.notes, *failed]
    table = Table("Recall@20", ("Model", "All users", *ends, "Gap"), rows)
    return Section("Accuracy by difficulty", text, drawn, [table])


def _measures_section(found: Description) -> Section:
    drawn = [
        Chart(
            f"{NAMES[name]} of users",
            charts.histograms({"": spread}, f"{NAMES[name]} (nats)"),
            f"Mean {spread.mean:.2f}, standard deviation {spread.deviation:.2f}.",
        )
        for name, spread in found.distributions.items()
    ]
    line, fit = None, "One of them does not vary, so no line is fitted."
    if found.slope and found.intercept is not None:
        line = found.intercept, found.slope.value
        fit = f"The line has slope {ranged(found.slope, '.2f')} and R² {found.r2:.2f}."
    svg = charts.cloud(found.sample, line, "Surprise (nats)", "Conditional Surprise (nats)")
    drawn.append(Chart("CS against S", svg, f"A sample of {len(found.sample)} users. {fit}"))
    for measure in MEASURES:
        for form, title in _FORMS.items():
            series = {"": _by_length(found, measure + form)}
            svg = charts.curves(series, "Items in the history", "Nats", log_x=True)
            r = number(found.length_correlations.get(measure + form), ".2f")
            drawn.append(Chart(title.format(NAMES[measure]), svg, f"Correlation with length: {r}."))
    text = [
        f"For the training histories of {found.users:,} users. A useful measure does more than "
        "count a history's items, which the unnormalised forms do: they divide by the size of the "
        "catalogue, not of the history. Lines by length are medians, and bands hold 80% of users."
    ]
    return Section("The measures themselves", text, drawn)


def _by_length(found: Description, name: str) -> charts.Curve:
    groups = ((group.mean_items, *group.quantiles[name]) for group in found.by_length)
    return [(items, Interval(value=mid, low=low, high=high)) for items, low, mid, high in groups]
