"""Run a pipeline's work on each partition on a Dask cluster. Needs the ``dask`` extra."""
