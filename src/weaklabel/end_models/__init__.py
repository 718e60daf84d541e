"""Classifiers that learn from probabilistic labels and predict from features alone."""
