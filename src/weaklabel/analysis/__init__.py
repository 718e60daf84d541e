"""What to fix: the analysis, and the report that shows it."""
