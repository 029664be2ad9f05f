"""One module for each built-in model. The name of the module is the name of the model."""
