"""What users do besides running nights: set up, drill, evaluate, export and erase."""
