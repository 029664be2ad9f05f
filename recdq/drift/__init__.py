"""Signals of a night, their baselines, and drills that test them."""
