"""The faults that are put into a run, one class to a file. `runtimes.fault` gives their shape."""

import importlib
import pkgutil
from functools import cache

from conformance.core.scenario import Step
from conformance.runtimes.fault import Fault


@cache
def faults() -> dict[str, Fault]:
    """Every fault in this folder, by name."""
    for module in pkgutil.iter_modules(__path__):
        importlib.import_module(f"{__name__}.{module.name}")
    return dict(sorted((cls.name, cls()) for cls in Fault.__subclasses__()))


def fault_of(step: Step | None) -> Fault:
    """For a step that is no fault, one that does nothing."""
    return faults().get(step.op if step else "") or Fault()
