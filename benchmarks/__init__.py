"""Benchmarks and experiments. Run each as ``python -m benchmarks.NAME`` from a clone."""
