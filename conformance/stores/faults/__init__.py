"""The faults that are put into a store, one class to a file. `stores.fault` gives their shape."""

import importlib
import pkgutil
from functools import cache

from conformance.stores.fault import Fault


@cache
def faults() -> dict[str, Fault]:
    """Every fault in this folder, by name."""
    for module in pkgutil.iter_modules(__path__):
        importlib.import_module(f"{__name__}.{module.name}")
    found = {cls.name: cls() for cls in Fault.__subclasses__()}
    return dict(sorted(found.items()))
