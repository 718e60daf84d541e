"""Classifiers that learn from probabilistic labels, and how votes, features and gold become those labels."""
