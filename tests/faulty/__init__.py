"""Subjects with one realistic fault each, and the rule that must report it."""

import importlib
import pkgutil
from dataclasses import dataclass

from conformance import Subject


@dataclass(frozen=True)
class Faulty:
    target: str
    rule: str
    subject: Subject
    race: bool  # it depends on how threads are scheduled, so a replay may miss it

    def __str__(self):
        return self.target.removeprefix("tests.faulty.")


_REGISTERED = []


def faulty(rule, *, race=False, **options):
    """Register a factory, or a class that takes `path`."""

    def register(factory):
        target = f"{factory.__module__}:{factory.__name__}"
        _REGISTERED.append(Faulty(target, rule, Subject(factory, **options), race))
        return factory

    return register


def catalogue():
    for module in pkgutil.iter_modules(__path__):
        importlib.import_module(f"{__name__}.{module.name}")
    return sorted(_REGISTERED, key=str)
