"""The interfaces of other tools, over our engine."""
