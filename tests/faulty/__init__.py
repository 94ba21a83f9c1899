"""Subjects with one realistic fault each, and the rule that must report it."""

import importlib
import pkgutil
from contextlib import contextmanager
from dataclasses import dataclass, replace

from conformance import Subject


@dataclass(frozen=True)
class Faulty:
    target: str
    rule: str
    subject: Subject
    race: bool  # it depends on how threads are scheduled, so a replay may miss it
    starts: type | None = None  # the scratch server that it lives in

    @contextmanager
    def served(self):
        """The subject, with its server running if it has one."""
        if not self.starts:
            yield self.subject
            return
        with self.starts() as server:
            yield replace(self.subject, server=server.url, crash_server=server.crash)

    def __str__(self):
        return self.target.removeprefix("tests.faulty.")


_REGISTERED = []


def faulty(rule, *, race=False, starts=None, **options):
    """Register a factory, or a class that takes `path`."""

    def register(factory):
        target = f"{factory.__module__}:{factory.__name__}"
        _REGISTERED.append(Faulty(target, rule, Subject(factory, **options), race, starts))
        return factory

    return register


def catalogue():
    for module in pkgutil.iter_modules(__path__):
        importlib.import_module(f"{__name__}.{module.name}")
    return sorted(_REGISTERED, key=str)
