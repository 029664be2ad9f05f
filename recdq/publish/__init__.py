"""What leaves the store: metrics, the server and reports."""
