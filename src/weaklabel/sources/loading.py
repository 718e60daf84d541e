"""Moved to ``pipeline.rules_file``."""

from weaklabel.pipeline.rules_file import load_rules_and_files, rules_from_text

__all__ = ["load_rules_and_files", "rules_from_text"]
