"""Tokens, keywords, regular expressions and spans in a text."""
