"""The sections on a night's benchmark."""

from recdq.analysis.summary import Interval
from recdq.benchmark.metrics import HEADLINE
from recdq.benchmark.summary import ArmSummary, BenchmarkSummary, Contrast
from recdq.publish.report import charts
from recdq.publish.report.evidence import attempt
from recdq.publish.report.page import Chart, Section, Table
from recdq.publish.report.wording import DECILE_AXIS, counted, number
from recdq.storage.tables import read_table
from recdq.store.folder import BENCHMARK, MODELS, DatasetStore
from recdq.store.records import Night

TITLE = "Accuracy by difficulty"


def benchmark_findings(night: Night) -> list[str]:
    """The recommendation, or for a night from before there was one, the recipes that won."""
    if night.benchmark and (found := night.benchmark.recommendation):
        return [f"{found.advice} {found.reason}", found.worst_served_note]
    arms = night.benchmark.arms if night.benchmark else []
    better = [f"{arm.model} with {_recipe(arm)}" for arm in arms if arm.verdict == "better"]
    return [f"Trained another way, these beat all the data: {'; '.join(better)}."] if better else []


def benchmark_sections(store: DatasetStore, night: Night) -> list[Section]:
    if not night.benchmark:
        why = night.benchmark_note or "No models have been trained for this night."
        return [Section(TITLE, [why])] if night.scores else []
    summary = night.benchmark
    text = [f"{summary.split} There are {summary.test_users:,} test users.", *summary.notes]
    path, series, lengths = store.run_folder(night) / BENCHMARK, dict[str, list](), {}
    rows = (
        attempt(lambda: read_table(path).to_pylist(), "The deciles", text)
        if BENCHMARK in night.tables
        else None
    )
    for row in rows or ():
        if (row["recipe"], row["metric"]) == ("vanilla", HEADLINE) and "decile" in row["segment"]:
            decile = int(row["segment"].removeprefix("decile-"))
            series.setdefault(row["model"], []).append((decile, Interval.model_validate(row)))
            lengths[decile] = Interval(value=row["mean_items"])
    drawn = []
    if series:
        svg = charts.curves(series, DECILE_AXIS, "NDCG@10 (0 to 1)", range(1, 11))
        note = f"Bands are {summary.confidence:.0%} intervals."
        drawn.append(Chart("Vanilla models' NDCG@10 by decile", svg, note))
        by_decile = {"": list(lengths.items())}
        svg = charts.curves(by_decile, DECILE_AXIS, "Mean items in a history", range(1, 11))
        note = "CS rises with length, so a difference between deciles may be one of length."
        drawn.append(Chart("History length by decile", svg, note))
    sections = [Section(TITLE, text, drawn, _cold_tables(summary)), _recipes_section(summary)]
    if not summary.recommendation:
        return sections
    return [_advice_section(summary, (store.run_folder(night) / MODELS).exists()), *sections]


def _advice_section(summary: BenchmarkSummary, has_models: bool) -> Section:
    found = summary.recommendation
    assert found is not None
    if found.saved and not has_models:
        found = found.model_copy(update={"saved_note": "Its saved model is no longer kept."})
    rows = [
        (model.model, number(model.ndcg, ".4f"), *_cells(model.against_best))
        for model in summary.models
    ]
    header = ("Model", "NDCG@10", "Verdict", f"Change from {summary.models[0].model}")
    note = "Users whom a model cannot serve get the best sellers here, as from a saved model."
    tables = [Table("Vanilla models against each other", header, rows, note)] * (len(rows) > 1)
    return Section("Which model to use", found.sentences, tables=tables)


def _cold_tables(summary: BenchmarkSummary) -> list[Table]:
    vanillas = [a for a in summary.arms if a.recipe == "vanilla" and a.cold_ndcg is not None]
    rows = [(arm.model, number(arm.cold_ndcg, ".4f")) for arm in vanillas]
    note = f"{counted(summary.cold_users, 'test user')} had too little history for a decile."
    return [Table("Cold users", ("Model", "NDCG@10"), rows, note)] if rows else []


def _cells(found: Contrast | None) -> tuple[str, str]:
    return (found.verdict, found.change) if found else ("", "")


def _recipes_section(summary: BenchmarkSummary) -> Section:
    by_model: dict[str, dict[str, Interval]] = {}
    for arm in summary.arms:
        if rpa := _rpa(arm):
            by_model.setdefault(arm.model, {})[_recipe(arm)] = rpa
    drawn = [
        Chart(f"{model} against its vanilla", charts.intervals(rows, "RPA in NDCG@10 (%)"))
        for model, rows in by_model.items()
    ]
    rows = [
        (
            arm.model,
            _recipe(arm),
            *_cells(found),
            found.whom(segment) if found else "",
            number(arm.metrics.get(HEADLINE), ".4f"),
            number(arm.data_share, ".0%"),
        )
        for arm in summary.arms
        if not arm.error
        for segment, found in arm.contrasts.items() or [("all", None)]
    ]
    header = ("Model", "Recipe", "Verdict", "RPA", "For", "NDCG@10, all users", "Data used")
    text = [
        f"Bars are {summary.confidence:.0%} intervals, widened for the number of recipes. A dot "
        f"is hollow if its bar crosses zero. “Level” means within {summary.margin:g}% of vanilla.",
        *(f"{a.model} with {_recipe(a)} failed. {a.error}" for a in summary.arms if a.error),
    ]
    if any(arm.recipe == "coherent" for arm in summary.arms):
        text[0] += (
            " The coherent recipe trains on the most coherent users, and is drawn for decile 1."
        )
    if any(arm.recipe == "trending" for arm in summary.arms):
        text[0] += " The trending recipe lifts the items that are gaining users."
    return Section("Recipes against vanilla", text, drawn, [Table("Every model", header, rows)])


def _recipe(arm: ArmSummary) -> str:
    return arm.recipe if arm.share == 1 else f"{arm.recipe} {arm.share:.0%}"


def _rpa(arm: ArmSummary) -> Interval | None:
    return None if arm.rpa is None else Interval(value=arm.rpa, low=arm.rpa_low, high=arm.rpa_high)
