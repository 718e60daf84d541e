"""Models that turn votes into probabilistic labels."""
