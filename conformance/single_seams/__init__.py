"""Checking a seam with no runtime round it: its answers, its `parameters()`, its deliveries."""
