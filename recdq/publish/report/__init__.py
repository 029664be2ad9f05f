"""One self-contained HTML page for a night, an analysis or a study."""
