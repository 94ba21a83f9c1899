"""Measurements. Run each as `python -m tests.benchmarks.NAME`."""
