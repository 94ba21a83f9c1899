"""Between TOML and data classes, for the settings and the lock."""

import json
import re
import tomllib
from collections.abc import Iterator, Mapping
from dataclasses import MISSING, fields, is_dataclass
from pathlib import Path
from typing import Any, get_args, get_origin

from conformance.core.subject import UsageError, require_choice

_NOUNS = {
    dict: "a table",
    list: "a list",
    str: "a string",
    int: "an integer",
    float: "a number",
    bool: "true or false",
}


def read(file: Path) -> dict[str, Any]:
    """`ValueError` if it is not TOML."""
    return tomllib.loads(file.read_text(encoding="utf-8-sig"))


def load(hint: Any, value: Any, where: str) -> Any:
    """`value` as a `hint`, or a `UsageError` that names the key at fault."""
    shape: Any = dict if is_dataclass(hint) else get_origin(hint) or hint
    if type(value) is not shape and (shape, type(value)) != (float, int):
        raise UsageError(f"{where} must be {_NOUNS[shape]}, not {value!r:.60}")
    if isinstance(hint, type) and is_dataclass(hint):
        for each in fields(hint):
            if each.default is each.default_factory is MISSING and each.name not in value:
                raise UsageError(f"{where} lacks `{each.name}`")
        return hint(**load_keys({each.name: each.type for each in fields(hint)}, value, where))
    match get_args(hint):
        case [item]:
            return [load(item, each, f"each of {where}") for each in value]
        case [_, item]:
            return {key: load(item, each, f"{where}.{_key(key)}") for key, each in value.items()}
    return value


def load_keys(hints: Mapping[str, Any], table: Any, where: str) -> dict[str, Any]:
    """A table whose keys are all optional."""
    for key in load(dict, table, where):
        require_choice("key", key, hints, within=where)
    return {key: load(hints[key], value, f"{where}.{key}") for key, value in table.items()}


def lines(table: Mapping[str, Any], path: tuple[str, ...] = ()) -> Iterator[str]:
    """TOML with one fact on each line, so that diffs are small. Keys keep their order."""
    plain = {key: value for key, value in table.items() if not isinstance(value, dict)}
    if path and plain:
        yield f"\n[{'.'.join(map(_key, path))}]"
    for key, value in plain.items():
        yield f"{_key(key)} = {_value(value)}"
    for key, value in table.items():
        if key not in plain:
            yield from lines(value, (*path, key))


def _key(key: str) -> str:
    return key if re.fullmatch(r"[A-Za-z0-9_-]+", key) else _value(key)


def _value(value: object) -> str:
    if isinstance(value, list) and value:
        return "[\n" + "".join(f"  {_value(each)},\n" for each in value) + "]"
    if not isinstance(value, str):
        return json.dumps(value)
    if value.isprintable() and "'" not in value:
        return f"'{value}'"
    escaped = (c if c.isprintable() and c not in '"\\' else _escape(c) for c in value)
    return f'"{"".join(escaped)}"'


def _escape(character: str) -> str:
    return f"\\U{ord(character):08x}" if character > "\uffff" else json.dumps(character)[1:-1]
