"""Nights as JSON records and Parquet tables in a folder. docs/store.md gives the format."""
