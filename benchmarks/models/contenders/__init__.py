"""One script for each library. Each runs in its own environment, through `protocol`."""
