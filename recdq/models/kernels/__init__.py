"""Array routines that models share: Numba on the CPU, PyTorch on any other device."""
