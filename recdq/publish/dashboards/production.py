"""How good is the user's own recommender?"""

from grafana_foundation_sdk.models.dashboard import Dashboard

from recdq.publish.dashboards.layout import lay_out
from recdq.publish.dashboards.panels import Panel, bars, chart, coloured, figure
from recdq.publish.dashboards.queries import age, labelled, series

_LIMIT = "The limit appears after seven evaluations, and a value clearly under it is a ticket."


def dashboard() -> Dashboard:
    rows = {"The latest evaluation": _latest(), "Accuracy": _accuracy(), "Coverage": _coverage()}
    return lay_out("production", "production lists", rows)


def _latest() -> list[Panel]:
    return [
        figure(
            "Age",
            "Time since `recdq evaluate` last stored a result. After 14 days it no longer alerts.",
            {"age": age("evaluation_timestamp_seconds")},
            "s",
            width=8,
        ),
        figure(
            "Judged users",
            "Users who were active after the lists were made. With few, only a large fall shows.",
            {"users": series("evaluation_users")},
            width=8,
        ),
        figure(
            "Users without a list",
            "Judged users for whom there was no list. Each counts as a miss.",
            {"users": series("evaluation_users_without_list")},
            width=8,
        ),
    ]


def _with_limit(measure: str, query: str) -> dict[str, str]:
    limit = series("evaluation_limit", where=f'measure="{measure}"')
    return {"{{line}}": f"{labelled(query, 'line', 'value')} or {labelled(limit, 'line', 'limit')}"}


def _accuracy() -> list[Panel]:
    ndcg = chart(
        "NDCG@10",
        f"The lists against what their users did next, with the ends of its interval. {_LIMIT}",
        _with_limit("ndcg@10", series("evaluation_accuracy", where='metric="ndcg@10"'))
        | {"{{bound}} end": series("evaluation_ndcg_bound", "bound")},
    ).min(0)
    return [
        coloured(ndcg, {"value": "blue", "limit": "red", "low end": "text", "high end": "text"}),
        bars(
            "NDCG@10 by CS decile",
            "Decile 01 is the most coherent tenth of users and 10 the least.",
            {"decile {{decile}}": series("evaluation_decile_ndcg", "decile")},
        )
        .min(0)
        .decimals(3),
    ]


def _coverage() -> list[Panel]:
    about = {
        "list_coverage": (
            "Users with a list",
            "It falls when the job that makes lists skips users.",
        ),
        "catalogue_coverage": ("Items in some list", "It falls when a fallback list is served."),
    }
    return [
        coloured(
            chart(
                title,
                f"{why} {_LIMIT}",
                _with_limit(measure, series("evaluation_coverage", where=f'measure="{measure}"')),
                "percentunit",
            ).min(0),
            {"value": "blue", "limit": "red"},
        )
        for measure, (title, why) in about.items()
    ]
