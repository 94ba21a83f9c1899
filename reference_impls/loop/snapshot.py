"""The settings that a run started with, and the refusal to resume under others."""

import hashlib
import json
from collections.abc import Mapping

from conformance.seams import Definition, ParameterMismatch, RunRequest


def take(definition: Definition, request: RunRequest) -> dict[str, str]:
    messages = json.dumps([[message.role, message.content] for message in request.messages])
    groups = {
        "model": definition.model.parameters(),
        "parser": definition.parser.parameters(),
        "executor": definition.executor.parameters(),
        "store": definition.store.parameters(),
        "sink": {} if definition.sink is None else definition.sink.parameters(),
        "model_binding": request.model_binding,
        "request": {
            "max_steps": str(request.max_steps),
            "replay": str(request.replay),
            "messages": hashlib.sha256(messages.encode()).hexdigest(),
        },
    }
    return {
        f"{name}.{key}": value for name, group in groups.items() for key, value in group.items()
    }


def require_same(stored: Mapping[str, str], current: Mapping[str, str]) -> None:
    differences = {
        key: (stored.get(key), current.get(key))
        for key in {**stored, **current}
        if stored.get(key) != current.get(key)
    }
    if differences:
        raise ParameterMismatch(differences)
