"""The sections that the commands print and the report shows."""
