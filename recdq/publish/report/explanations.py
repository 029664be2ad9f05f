"""The sections on regressions and coherence reproduction, for a night or an analysis."""

from collections.abc import Sequence

from recdq.analysis.summary import MEASURES, Regression, Reproduction
from recdq.publish.report import charts
from recdq.publish.report.page import Chart, Section, Table
from recdq.publish.report.wording import NAMES, in_points, number, ranged

LOW_RELIABILITY = 0.7


def effects_section(regressions: Sequence[Regression], confidence: float) -> Section:
    fitted = [regression for regression in regressions if not regression.problem]
    text = [
        "Marginal effects, from logistic regressions of each user's Recall@20 on the length, "
        "Surprise and Conditional Surprise of their history, corrected by SIMEX. "
        f"Bars are {confidence:.0%} intervals. A dot is hollow if its bar crosses zero."
    ]
    if any(regression.regression == "oracle" for regression in regressions):
        text.append(
            "The oracle regression uses S and CS of the held-out item instead. A recommender "
            "cannot know those, so it checks the measures and predicts nothing. Its slopes are "
            "steep, and hold only for small steps."
        )
    text += [f"{_name(r)} has no result. {r.problem}" for r in regressions if r.problem]
    if any(share < LOW_RELIABILITY for r in fitted for share in r.reliability.values()):
        text.append(
            f"A measure's reliability is under {LOW_RELIABILITY}, as histories are short. SIMEX "
            "then removes only part of the blur, so the intervals may miss the true effects."
        )
    drawn = []
    for regression in fitted:
        effects = {NAMES[name]: in_points(effect) for name, effect in regression.effects.items()}
        svg = charts.intervals(effects, "Points of Recall@20 per SD")
        drawn.append(Chart(f"{_name(regression)}: marginal effects", svg, _quality(regression)))
    header = ("Regression", "Variable", "Effect", "Before SIMEX", "Reliability")
    rows = [row for regression in fitted for row in _rows(regression)]
    table = Table("Marginal effects, in points of Recall@20", header, rows)
    return Section("What makes a user hard", text, drawn, [table])


def _name(regression: Regression) -> str:
    return "Oracle" if regression.regression == "oracle" else regression.model


def _quality(regression: Regression) -> str:
    return (
        f"{regression.users:,} users; McFadden's R² {regression.mcfadden_r2:.3f}; "
        f"AIC {regression.aic:,.0f}; length capped at {regression.cap:,} items."
    )


def _rows(regression: Regression) -> list[tuple[str, ...]]:
    plain = {name: 100 * effect.value for name, effect in regression.plain_effects.items()}
    return [
        (
            _name(regression),
            NAMES[name],
            ranged(in_points(effect), "+z.1f"),
            number(plain.get(name), "+z.1f"),
            number(regression.reliability.get(name), ".2f"),
        )
        for name, effect in regression.effects.items()
    ]


def reproduction_section(reproductions: Sequence[Reproduction], shown: Sequence[str]) -> Section:
    """`shown` are the measures whose distributions are drawn."""
    measured = [found for found in reproductions if not found.problem]
    text = [
        "S and CS of each user's 20 recommendations, beside those of their history. A high "
        "correlation means that users with unusual or scattered tastes get lists to match.",
        *(f"{r.model} has no result. {r.problem}" for r in reproductions if r.problem),
    ]
    drawn = [
        Chart(
            f"{found.model}: {NAMES[name]}",
            charts.histograms(
                {"histories": found.own[name], "lists": found.listed[name]}, f"{NAMES[name]} (nats)"
            ),
        )
        for name in shown
        for found in measured
    ]
    rows = [
        (
            found.model,
            *(ranged(found.correlations.get(name), ".2f") for name in MEASURES),
            *(f"{found.listed[name].mean:.2f} / {found.own[name].mean:.2f}" for name in MEASURES),
            number(found.unseen_pair_share, ".1%"),
        )
        for found in measured
    ]
    means = ("Mean S, lists / histories", "Mean CS, lists / histories")
    header = ("Model", "Correlation of S", "Correlation of CS", *means, "Pairs never seen")
    table = Table("Lists against histories", header, rows)
    return Section("Do the lists resemble their users?", text, drawn, [table])
