"""Recipes: the run rules, judged from outside a runtime that knows nothing of the seams."""

from conformance.recipes.world import Reply, World

__all__ = ["Reply", "World"]
