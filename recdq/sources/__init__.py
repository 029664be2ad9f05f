"""Any file, table or database as Arrow batches."""
