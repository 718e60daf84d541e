"""Spans in a text."""
