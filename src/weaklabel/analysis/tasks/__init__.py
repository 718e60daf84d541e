"""The analysis of multi-label and tagging. What differs between the two is in ``readings``."""
