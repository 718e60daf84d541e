"""The decisions that follow labelling: which labels to accept, which to doubt, and which of two runs is better."""
