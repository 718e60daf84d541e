"""Model files, caches and atomic writes."""
