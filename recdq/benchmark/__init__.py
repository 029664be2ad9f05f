"""Retraining under each recipe, and the comparison with vanilla."""
