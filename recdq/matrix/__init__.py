"""Events to sparse matrices: merged repeats, positives, the k-core and splits."""
