"""One driver for multi-label and tagging. What differs between the two is in ``multilabel`` and ``tagging``."""
