"""The checks that a night's rows must pass."""
