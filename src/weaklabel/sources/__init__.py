"""Rules, functions and models that vote on the rows of a table."""
