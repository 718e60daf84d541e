"""Open the files that earlier releases stored."""
