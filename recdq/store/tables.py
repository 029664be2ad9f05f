"""The names of the tables that scoring adds to a run's folder."""

ITEMS = "items.parquet"
NIGHT_INTERACTIONS = "night_interactions.parquet"
