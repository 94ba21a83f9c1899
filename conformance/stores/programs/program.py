"""The shape of a small application of a framework. A protocol names its own in `Spec.program`."""

import re
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence, Set
from dataclasses import fields, is_dataclass
from datetime import UTC, date, datetime, time, timedelta
from enum import Enum
from typing import Any, ClassVar

from conformance.core.scenario import Scenario, Step

type Actions = Mapping[str, Mapping[str, Sequence[Any]]]

_UUID = re.compile(r"[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}")


class Program(ABC):
    """One is made for the subject and one for the framework's in-memory store, in the subject's
    process, and both are given the same steps. Neither may depend on chance or on timing.

    Each action is an async method that takes `key` and its own arguments, and returns what a user
    of the framework would see. One of them is `look`, which reads back all that `key` holds.
    """

    memory: ClassVar[str]  # the name of the in-memory store, for reports

    def __init__(self, spec: Any, progress: Callable[[], None]) -> None:
        self.spec = spec
        self.progress = progress  # a long action calls it now and then, or is taken for a hang
        self.store: Any = None  # set before each action, as a restart replaces it
        self.turn = 0  # counts actions, so that no two store the same thing

    @classmethod
    @abstractmethod
    def actions(cls, spec: Any) -> Actions:
        """The actions to draw from, with the choices for each argument, the simplest first."""

    @classmethod
    @abstractmethod
    def tours(cls, spec: Any) -> Sequence[Scenario]:
        """Scenarios that between them use each feature of the framework."""

    @classmethod
    def long_tours(cls, spec: Any) -> Sequence[Scenario]:
        """Scenarios that go past a store's page size, and are too slow for a quick check."""
        return ()

    @classmethod
    @abstractmethod
    def describe(cls, op: str, args: Mapping[str, Any]) -> str:
        """The action as a report shows it."""

    @abstractmethod
    def in_memory(self, subject: Any) -> Any:
        """A new, empty store of the framework's own, set up as the subject is."""

    @classmethod
    def arguments(cls, spec: Any, step: Step) -> dict[str, Any]:
        simplest = {name: pool[0] for name, pool in cls.actions(spec).get(step.op, {}).items()}
        return {"key": "a", **simplest, **step.args}

    async def perform(self, store: Any, step: Step) -> Any:
        self.store, self.turn = store, self.turn + 1
        return as_data(await getattr(self, step.op)(**self.arguments(self.spec, step)))


def as_data(value: Any) -> Any:
    """A copy that is equal for equal values, and has no id or time that the framework chose."""
    match value:
        case Enum():
            return as_data(value.value)
        case str():
            return _UUID.sub("<uuid>", value)
        case float() if _is_recent(value):
            return "<now>"
        case float() if value.is_integer():  # a float field's default may be 0, and read back 0.0
            return int(value)
        case datetime() if value.tzinfo:
            moment = value.astimezone(UTC).isoformat()
            return "<now>" if _is_recent(value.timestamp()) else f"datetime({moment})"
        case None | int() | float() | bytes():
            return value
        case Mapping():
            return {as_data(key): as_data(each) for key, each in value.items()}
        case list() | tuple():  # serializers differ on whether a tuple stays one
            return [*map(as_data, value)]
        case Set():
            return {"a set of": sorted(map(as_data, value), key=repr)}
        case timedelta():
            return "<a duration>"
        case date() | time():
            return f"{type(value).__name__}({value.isoformat()})"
    if is_dataclass(value):
        names = [each.name for each in fields(value)]
    elif not (names := list(getattr(type(value), "model_fields", ()))):
        return repr(value)
    return {"class": type(value).__name__} | {name: as_data(getattr(value, name)) for name in names}


def _is_recent(seconds: float) -> bool:
    return abs(seconds - datetime.now(UTC).timestamp()) < 3600
