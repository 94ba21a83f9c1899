"""Faults that can be put into any call. They know no protocol."""
