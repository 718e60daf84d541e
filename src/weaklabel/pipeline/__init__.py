"""Sources, feature columns and models as one object, fitted on a table that may come in many partitions."""
