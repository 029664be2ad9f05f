"""Files in a folder or a bucket: whole writes, locks, JSON and Parquet."""
