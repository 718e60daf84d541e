"""Socratic learning: find where a label model and an end model disagree, and let sources differ there."""
