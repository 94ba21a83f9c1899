"""Checking a seam on its own: its answers, its `parameters()`, and what a sink delivers."""
