"""Every term of a report, explained once. A page shows each where it first uses it."""

import re

# The pattern that finds a term, and its heading, to its meaning.
_TERMS = {
    (r"[Hh]istory match", "History match"): (
        "whether users' own histories explain their night better than other users' histories do. "
        "1 is always, and 0.5 is no better than chance."
    ),
    (r"[Hh]istory affinity", "History affinity"): (
        "how much likelier users' histories make their items of tonight than popularity alone does."
    ),
    (r"(?<!Conditional )Surprise|S", "Surprise (S)"): (
        "how rare a user's items are. It is low for someone who picks what everyone picks."
    ),
    (r"Conditional Surprise|CS|coherent", "Conditional Surprise (CS)"): (
        "how seldom a user's items are picked together by others. A coherent user has a low CS. "
        "It also rises with the length of a history."
    ),
    (r"[Nn]ats", "Nat"): "the unit of S and CS. One nat more means 2.7 times less likely.",
    (r"RMSE_SC", "RMSE_SC"): (
        "how badly interactions are recovered from the rest of the log after being disturbed. It "
        "is a ratio, and higher means less structure to learn from."
    ),
    (r"d_spec", "d_spec"): (
        "how far that disturbance moves the strengths of the log's main patterns, as a share of "
        "them."
    ),
    (r"[Ww]indow", "Window"): (
        "the recent days of events that are scored together, the night's own included."
    ),
    (r"[Ee]xpected band", "Expected band"): (
        "the range that a signal's own recent nights predict. Leaving it points to an incident."
    ),
    (r"[Qq]uarantined?", "Quarantine"): (
        "rows that recdq keeps out of scores and training. The source itself is never changed."
    ),
    (r"deciles?", "Decile"): (
        "a tenth of the users, in order of CS. Decile 1 is the most coherent."
    ),
    (r"Recall@\d+", "Recall@K"): (
        "the share of a user's held-out items that are among the first K recommended."
    ),
    (r"NDCG@10", "NDCG@10"): (
        "the accuracy of ten recommendations, from 0 to 1, with more credit for a hit near the top."
    ),
    (r"Precision@10", "Precision@10"): "the share of ten recommendations that are hits.",
    (r"MRR@10", "MRR@10"): (
        "1 divided by the rank of the first hit, or 0 with none in the first ten."
    ),
    (r"[Vv]anilla", "Vanilla"): (
        "a model trained on all the training data. A recipe is another way to train it."
    ),
    (r"sc-low|sc-high", "sc-low, sc-high"): (
        "keep each user's interactions with the lowest, or the highest, RMSE_SC. The random "
        "recipe keeps as many by lot, and temporal keeps the latest."
    ),
    (r"recency", "recency"): (
        "train on everything, but weigh a user's latest items more when recommending."
    ),
    (r"routed", "routed"): "serve each decile with the model that suits it best.",
    (r"RPA", "RPA"): "the per cent change in accuracy from training on all the data.",
    (r"[Ii]nconclusive", "Inconclusive"): (
        "the data cannot tell. It does not mean that there is no difference."
    ),
    (r"\d+-core", "k-core"): (
        "what is left when every user and every item must have at least k interactions."
    ),
    (r"[Mm]arginal effects?", "Marginal effect"): (
        "the mean slope of Recall@20 in one variable, for each standard deviation (SD) of it, "
        "while the others stay put. It is an association, not a cause."
    ),
    (r"SIMEX", "SIMEX"): (
        "a correction for S and CS being measured from few items, which blurs their effects. "
        "Reliability is the share of a measure's spread that is not such noise."
    ),
    (r"McFadden's R²", "McFadden's R², AIC"): (
        "how well a regression fits. R² runs from 0 to 1. A lower AIC is better, on the same data."
    ),
    (r"[Cc]orrelations?", "Correlation (r)"): (
        "from -1 to 1, how closely two things rise together. 0 is no straight-line relation."
    ),
    (r"α", "p and α"): (
        "RMSE_SC disturbs a share p of the interactions. A share α of those have their ratings "
        "shuffled, and the rest are moved."
    ),
}


def terms_in(text: str) -> dict[str, str]:
    """With the terms that their own meanings use."""
    return _named_in(" ".join([text, *_named_in(text).values()]))


def _named_in(text: str) -> dict[str, str]:
    return {
        term: meaning
        for (found, term), meaning in _TERMS.items()
        if re.search(rf"\b({found})\b", text)
    }
