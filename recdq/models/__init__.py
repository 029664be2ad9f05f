"""Recommenders behind one interface. `registry` makes them and `ranking` ranks with them."""
