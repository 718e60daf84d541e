"""Tables; model files, their formats and migrations."""
