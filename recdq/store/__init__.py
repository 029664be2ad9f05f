"""Nights as JSON records and Parquet tables in a folder or a bucket: see docs/store.md."""
