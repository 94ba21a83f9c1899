"""Putting a fault into a class that is too slow to import for the sake of subclassing it."""

from functools import partial


def patched(subject, **methods):
    """Each method is given the subject, and the method that it replaces."""
    for name, method in methods.items():
        setattr(subject, name, partial(method, subject, getattr(subject, name)))
    return subject
