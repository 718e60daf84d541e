"""The maths of the default label model. Batch, partitioned and streaming fits are drivers over these functions.

Arrays indexed ``[source, vote, class]`` hold, for each source, a table of what it voted against the true class.
"""
