"""Every metric's name, labels and meaning. Rules, dashboards and docs are checked against it."""

from dataclasses import dataclass

_ARM = ("model", "recipe", "share")
_SIGNAL = ("signal", "slice")
_INCIDENT = ("incident", "since")
Sample = tuple[str, dict[str, str], float | None]  # the name has no `recdq_`


@dataclass(frozen=True)
class Metric:
    help: str
    labels: tuple[str, ...] = ()  # besides `dataset`, which every series has
    type: str = "gauge"  # a summary has `quantile` series, a `_count` and a `_sum`


_METRICS = {
    # Is the pipeline alive?
    "night_status": Metric("1 for the latest night's status and 0 for the others.", ("status",)),
    "night_closed": Metric("1 if the latest night is on the calendar of closed days."),
    "night_timestamp_seconds": Metric("When the latest night's day ended, or 0 with no night."),
    "next_night_timestamp_seconds": Metric(
        "When the next open day ends, after which its night is due, or 0 with no night."
    ),
    "last_run_timestamp_seconds": Metric("When the latest night was stored, or 0 with no night."),
    "last_success_timestamp_seconds": Metric(
        "When the latest night with sound data was stored, or 0 if there is none."
    ),
    "missed_nights": Metric("Open days in a row, up to the latest, that failed or had no data."),
    "empty_nights": Metric(
        "Open days in a row with no data, or 0 if they follow an incident that tells of the loss."
    ),
    "unjudged_nights": Metric(
        "Nights in a row that passed their checks and got no verdict, a first warm-up aside."
    ),
    "run_failed": Metric("1 while a run's error in this stage is unmended.", ("stage",)),
    "damaged_records": Metric("Nights and other records in the store that cannot be read."),
    "store_bytes": Metric("The size of the dataset's files after its last run, prune or forget."),
    "stage_duration_seconds": Metric("Time that the latest night spent in a stage.", ("stage",)),
    "device_info": Metric(
        "1 for each device on which the latest `structure` or `benchmark` ran.", ("work", "device")
    ),
    "gpu_unused": Metric("1 if some of that work left a GPU for the CPU, else 0.", ("work",)),
    # Is the data sound?
    "open_incidents": Metric("Incidents that are open, and neither accepted nor marked."),
    "incident_info": Metric(
        "1 for each of them, with its kind and place on its latest night, and its page.",
        (*_INCIDENT, "kind", "place", "page"),
    ),
    "incident_nights": Metric("The nights that it has lasted.", _INCIDENT),
    "incident_rows": Metric("Its bad or missing rows on its latest night.", _INCIDENT),
    "incident_page_timestamp_seconds": Metric(
        "When it began to page. One that is only a ticket has none.", _INCIDENT
    ),
    "rows_quarantined": Metric("Quarantined rows in the latest scored window."),
    "checks_failed": Metric("Checks that the latest night failed, empty closed days aside."),
    "check_failed": Metric("1 if that night failed this check, else 0.", ("check",)),
    "night_rows": Metric("Rows of the latest night itself."),
    "rows_read": Metric("Rows in the latest night's window."),
    "rows_dropped": Metric("Rows of the window that could not be used.", ("reason",)),
    "files_skipped": Metric("Files of the window that could not be read."),
    # How hard is it?
    "users": Metric("Users in the window's positive matrix."),
    "items": Metric("Items in the window's positive matrix."),
    "interactions": Metric("Entries of the window's positive matrix."),
    "surprise": Metric("Users' Surprise in nats: how rare their items are.", (), "summary"),
    "conditional_surprise": Metric(
        "Users' Conditional Surprise in nats: how badly their items go together.", (), "summary"
    ),
    "interaction_rmse_sc": Metric(
        "Interactions' RMSE_SC: how far each is from the low-rank structure.", (), "summary"
    ),
    "rmse_sc": Metric("The window's RMSE_SC: how much a perturbation harms its reconstruction."),
    "rmse": Metric("The reconstruction's error in the perturbed cells, in rating units."),
    # promtool takes a lone `d` in a name for the unit "days".
    "dsc": Metric("d_SC: the mean shift of the singular values under perturbation."),
    "dspec": Metric("d_spec: the mean relative shift of the singular values under perturbation."),
    # Has it changed?
    "signal": Metric(
        "A drift signal on the latest measured night; in a slice, only history match and volume.",
        _SIGNAL,
    ),
    "signal_expected": Metric("The signal's forecast from its own recent nights.", _SIGNAL),
    "signal_low": Metric("The signal drifts below this.", _SIGNAL),
    "signal_high": Metric("The signal drifts above this.", _SIGNAL),
    "signal_strength": Metric(
        "The signal's departure from its forecast: 1 is the edge of the band.", _SIGNAL
    ),
    "drift_strength": Metric(
        "The strongest departure of a drifting night, labelled with its leading signal.",
        (*_SIGNAL, "family", "cause"),
    ),
    "drift_streak_nights": Metric("Drifting nights in a row, up to the latest measured one."),
    "new_normal_timestamp_seconds": Metric(
        "The last day of the latest change that a user, or time, made the normal.", ("of", "by")
    ),
    # Would other training data do better?
    "benchmark_timestamp_seconds": Metric("When the latest benchmarked night's day ended."),
    "benchmark_test_users": Metric("Users on whom the benchmark's models were tested."),
    "benchmark_accuracy": Metric("Test accuracy over all users.", (*_ARM, "metric")),
    "benchmark_decile_ndcg": Metric(
        "A vanilla model's NDCG@10 in a CS decile; 01 is the most coherent.", ("model", "decile")
    ),
    "benchmark_rpa_percent": Metric(
        "Change in NDCG@10 from vanilla: the estimate, and its low and high bound.",
        (*_ARM, "bound"),
    ),
    "benchmark_verdict": Metric("1 for a challenger's verdict.", (*_ARM, "verdict")),
    "benchmark_data_share": Metric("Share of vanilla's rows that an arm trained on.", _ARM),
    "benchmark_fit_seconds": Metric("Time that an arm took to train.", _ARM),
    "benchmark_failed": Metric("1 if an arm could not be trained or tested, else 0.", _ARM),
    "benchmark_accuracy_low": Metric(
        "A vanilla model's NDCG@10 is below its recent nights if it is under this.", ("model",)
    ),
    "benchmark_accuracy_drop": Metric(
        "How far a vanilla model's NDCG@10 is below its recent nights: 1 is the band's edge.",
        ("model",),
    ),
    "benchmark_effect": Metric(
        "Slope of a vanilla model's Recall@20 for each standard deviation of a user's "
        "variable: the estimate, and its low and high bound.",
        ("model", "variable", "bound"),
    ),
    "benchmark_reproduction": Metric(
        "Correlation of a measure between a vanilla model's lists and their users' histories.",
        ("model", "measure"),
    ),
    # How good is the user's own recommender?
    "evaluation_timestamp_seconds": Metric("When `recdq evaluate` last stored a result."),
    "evaluation_accuracy": Metric("Accuracy of the production lists.", ("metric",)),
    "evaluation_ndcg_bound": Metric(
        "The low and high end of their NDCG@10's interval.", ("bound",)
    ),
    "evaluation_coverage": Metric(
        "Share of active users who had a list, or of the catalogue that is listed.", ("measure",)
    ),
    "evaluation_limit": Metric(
        "The least NDCG@10 or coverage that earlier evaluations make usual.", ("measure",)
    ),
    "evaluation_low": Metric("1 if it is under that limit beyond doubt, else 0.", ("measure",)),
    "evaluation_decile_ndcg": Metric("NDCG@10 of the production lists by CS decile.", ("decile",)),
    "evaluation_reproduction": Metric(
        "Correlation of a measure between the production lists and their users' histories.",
        ("measure",),
    ),
    "evaluation_users": Metric("Active users, on whom the lists were judged."),
    "evaluation_users_without_list": Metric("Active users for whom there was no list."),
}
METRICS = {f"recdq_{name}": metric for name, metric in _METRICS.items()}
