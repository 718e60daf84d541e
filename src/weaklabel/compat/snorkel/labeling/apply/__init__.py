"""Appliers for other kinds of table."""
