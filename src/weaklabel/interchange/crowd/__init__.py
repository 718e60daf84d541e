"""Votes as crowd platforms and labelling tools export them, for every task."""
