"""Would training on other data do better?"""

from grafana_foundation_sdk.models.dashboard import Dashboard

from recdq.publish.dashboards.layout import lay_out, variable
from recdq.publish.dashboards.panels import Panel, bars, chart, figure
from recdq.publish.dashboards.queries import age, labelled, series

ARM = "model, recipe, share"
MODEL = 'model="$model"'
RECIPE_LEGEND = "{{recipe}} {{share}}"
ARM_LEGEND = "{{model}} " + RECIPE_LEGEND


def dashboard() -> Dashboard:
    rows = {"The latest benchmark": _latest(), "Vanilla": _vanilla(), "Recipes": _recipes()}
    choices = [
        variable("model", "benchmark_accuracy", "ease"),
        variable("metric", "benchmark_accuracy", "ndcg@10"),
    ]
    return lay_out("benchmark", "benchmark", rows, choices)


def _latest() -> list[Panel]:
    estimate = series("benchmark_rpa_percent", ARM, 'bound="estimate"')
    verdict = series("benchmark_verdict", f"{ARM}, verdict")
    return [
        figure(
            "Age",
            "Time since the end of the latest night that was benchmarked.",
            {"age": age("benchmark_timestamp_seconds")},
            "s",
            width=8,
        ),
        figure(
            "Test users",
            "Users on whom the models were tested. With few, most verdicts are inconclusive.",
            {"users": series("benchmark_test_users")},
            width=8,
        ),
        figure(
            "Failed arms",
            "Pairs of a model and a recipe that could not be trained or tested.",
            {"arms": f"sum({series('benchmark_failed', ARM)})"},
            colours={None: "text", 0: "green", 1: "red"},
            width=8,
        ),
        bars(
            "Change from vanilla, and its verdict",
            "Each recipe's change in NDCG@10 from the same model trained on everything. Act on "
            "the verdict, which allows for noise, and not on the sign. `coherent` is judged on "
            "the most coherent users only.",
            {ARM_LEGEND + ": {{verdict}}": f"{verdict} * on ({ARM}) group_left () {estimate}"},
            "percent",
        ).decimals(1),
        bars(
            "$metric of every arm",
            "Test accuracy over all users, for each model under each recipe.",
            {ARM_LEGEND: series("benchmark_accuracy", ARM, 'metric="$metric"')},
        )
        .min(0)
        .decimals(3),
    ]


def _vanilla() -> list[Panel]:
    vanilla = series("benchmark_accuracy", "model", 'recipe="vanilla", metric="$metric"')
    production = series("evaluation_accuracy", where='metric="$metric"')
    ndcg = series("benchmark_accuracy", where=f'{MODEL}, recipe="vanilla", metric="ndcg@10"')
    limit = series("benchmark_accuracy_low", where=MODEL)
    lines = f"{labelled(ndcg, 'line', 'NDCG@10')} or {labelled(limit, 'line', 'limit')}"
    return [
        chart(
            "$metric of each vanilla model",
            "Accuracy of the models trained on everything. `production` is your own lists, once "
            "`recdq evaluate` has judged them; it has its own test days, so follow its trend.",
            {"{{model}}": f"{vanilla} or {labelled(production, 'model', 'production')}"},
        ).min(0),
        chart(
            "NDCG@10 of $model against its recent nights",
            "Below the limit, a ticket is raised. The limit appears once enough nights have been "
            "benchmarked.",
            {"{{line}}": lines},
        ).min(0),
    ]


def _recipes() -> list[Panel]:
    return [
        chart(
            "$metric of $model by recipe",
            "A recipe is worth having if it beats `random` with the same share, night after night.",
            {RECIPE_LEGEND: series("benchmark_accuracy", ARM, f'{MODEL}, metric="$metric"')},
        ).min(0),
        chart(
            "Change in NDCG@10 from vanilla $model",
            "The estimate, and the low and high ends of its interval. An interval that holds zero "
            "shows no difference.",
            {RECIPE_LEGEND + " {{bound}}": series("benchmark_rpa_percent", f"{ARM}, bound", MODEL)},
            "percent",
            lines={0: "text"},
        ),
        chart(
            "Training data of $model",
            "The share of vanilla's rows that each recipe trained on.",
            {RECIPE_LEGEND: series("benchmark_data_share", ARM, MODEL)},
            "percentunit",
        ).min(0),
        chart(
            "Training time of $model",
            "What each recipe costs to train.",
            {RECIPE_LEGEND: series("benchmark_fit_seconds", ARM, MODEL)},
            "s",
        ).min(0),
    ]
