"""Recipes for published runtimes, to check or to copy. Each module imports its own framework."""
