"""The machine that work runs on: cores, memory, the device, progress, and threads or Dask."""
