"""Vector code that the measures and the models share."""
