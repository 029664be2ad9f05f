"""Why a recommender fails where it does: regressions, and the papers' studies."""
