"""Atomic writes, and the one file format that holds every model."""
