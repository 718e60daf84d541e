"""Class names, and the sparse table of who voted for what."""
