"""The stages of a night, in order. The command line and the DAG both call them."""
