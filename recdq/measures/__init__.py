"""The papers' measures. Matrices in, arrays out, no I/O."""
