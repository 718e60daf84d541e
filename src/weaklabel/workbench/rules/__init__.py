"""Editing the rules file from the page, so that every byte which an edit is not about stays as it was."""
