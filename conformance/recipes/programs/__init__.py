"""Agents in any language: a program that is run once for each call of a recipe."""
