"""The dialogue between a label model and an end model."""
