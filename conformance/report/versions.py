"""The installed versions of what a subject is built on."""

import platform
import sqlite3
from collections.abc import Iterable
from functools import cache
from importlib import metadata

_distributions = cache(metadata.packages_distributions)  # it reads every installed package
_USE_SQLITE = {"sqlite3", "aiosqlite", "sqlalchemy"}


def versions_of(packages: Iterable[str]) -> dict[str, str]:
    """By distribution. A project that is not installed has no version, and is left out."""
    packages = set(packages)
    names = {name for package in packages for name in _distributions().get(package, ())}
    found = {name: metadata.version(name) for name in sorted(names - {"seam-conformance"})}
    found |= {"SQLite": sqlite3.sqlite_version} if packages & _USE_SQLITE else {}
    return found | {"Python": platform.python_version().rpartition(".")[0]}
