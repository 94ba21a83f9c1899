"""The faults that are put into a store, one class to a file. `stores.fault` gives their shape."""

import importlib
import pkgutil
from functools import cache

from conformance.core.rules import RULES
from conformance.stores.fault import Fault


@cache
def faults() -> dict[str, Fault]:
    """Every fault in this folder, by name."""
    for module in pkgutil.iter_modules(__path__):
        importlib.import_module(f"{__name__}.{module.name}")
    found = {cls.name: cls() for cls in Fault.__subclasses__()}
    for fault in found.values():
        assert fault.rule in RULES, f"add {fault.name}'s rule, {fault.rule}, to core/rules.py"
    return dict(sorted(found.items()))
