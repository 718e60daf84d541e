"""The estimators of the two papers, by name, for comparison with the default model."""
