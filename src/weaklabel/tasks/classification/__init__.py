"""One class for each row. Its label models and its classifier have folders of their own, one layer down."""
