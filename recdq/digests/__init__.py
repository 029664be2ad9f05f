"""A cache of the log in the store: each day cleaned once, and kept in order of its users."""
