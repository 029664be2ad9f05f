"""Which users and interactions are hard, and how accuracy falls with that."""

from grafana_foundation_sdk.models.dashboard import Dashboard

from recdq.publish.dashboards.layout import lay_out, variable
from recdq.publish.dashboards.panels import Panel, bars, chart, figure
from recdq.publish.dashboards.queries import series

NATS = "suffix: nats"


def dashboard() -> Dashboard:
    rows = {"The window": _sizes(), "Users": _users(), "Structure": _structure()}
    return lay_out(
        "difficulty", "difficulty", rows, [variable("model", "benchmark_decile_ndcg", "ease")]
    )


def _quantiles(name: str) -> dict[str, str]:
    return {"quantile {{quantile}}": series(name, "quantile")}


def _sizes() -> list[Panel]:
    return [
        figure(
            name.capitalize(),
            f"The window's {name} that are scored: positives only, after the k-core filter.",
            {name: series(name)},
            width=8,
        )
        for name in ("users", "items", "interactions")
    ]


def _users() -> list[Panel]:
    by_decile = {"decile {{decile}}": series("benchmark_decile_ndcg", "decile", 'model="$model"')}
    return [
        chart(
            "Surprise (S)",
            "How rare users' items are. A rise means that users are moving to the long tail.",
            _quantiles("surprise"),
            NATS,
        ),
        chart(
            "Conditional Surprise (CS)",
            "How seldom a user's items are picked together by others. A coherent user has a low "
            "CS; it also rises with the length of a history.",
            _quantiles("conditional_surprise"),
            NATS,
        ),
        bars(
            "NDCG@10 of $model by CS decile",
            "The vanilla model's accuracy in the latest benchmark. Decile 01 is the most coherent "
            "tenth of users and 10 the least.",
            by_decile,
        )
        .min(0)
        .decimals(3),
        chart(
            "NDCG@10 of $model by CS decile, night by night",
            "Shows whether a change in accuracy touches all users or only the hard ones. A decile "
            "has few test users, so expect noise.",
            by_decile,
        ),
    ]


def _structure() -> list[Panel]:
    return [
        chart(
            "RMSE_SC of the window",
            "How badly interactions are recovered from the rest of the log after a perturbation. "
            "It is a ratio, and higher means less structure to learn from.",
            {"RMSE_SC": series("rmse_sc")},
        ),
        chart(
            "RMSE_SC of interactions",
            "How far single interactions are from the log's low-rank structure. The `sc-low` "
            "recipe trains on each user's lowest.",
            _quantiles("interaction_rmse_sc"),
        ),
        chart(
            "d_SC",
            "The mean shift of the singular values under perturbation. It depends on the "
            "matrix's size, so compare it only with this dataset's own nights.",
            {"d_SC": series("dsc")},
        ),
        chart(
            "d_spec",
            "The mean shift of the singular values under perturbation, relative to their size.",
            {"d_spec": series("dspec")},
        ),
    ]
