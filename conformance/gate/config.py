"""`[tool.conformance]` in pyproject.toml."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from types import ModuleType
from typing import Any

from conformance.core import targets
from conformance.core.rules import RULES
from conformance.core.subject import Subject, UsageError, require_choice
from conformance.gate import tables

FILE = Path("pyproject.toml")

_EXAMPLE = '[tool.conformance.subjects.my-store]\ntarget = "my_package.stores:factory"'
_SHARED = {"profile": str, "seed": int, "coverage": float}
_TOP = {"subjects": dict[str, dict], "seams": list[str], **_SHARED}  # type: ignore[type-arg]
_CODE = {"samples": str, "variants": list[str], "read_back": str, "cleanup": str, "host": str}
_CODE |= {"crash_server": str}
_SUBJECT = {
    "target": str,
    "kind": str,
    "like": str,
    "thread_safe": bool,
    "durability": str,
    "server": str,
    "backends": list[str],
    "known": dict,  # `Subject` checks what is in it
    "rules": list[str],
    "source": list[str],
    "stored_sample": bool,
    **_SHARED,
    **_CODE,
}


@dataclass(frozen=True)
class Gated:
    name: str
    target: str
    subject: Subject
    rules: Sequence[str]  # empty for all
    floor: float | None  # a percentage of `source`
    source: Sequence[str]
    sampled: bool


@dataclass(frozen=True)
class Config:
    subjects: list[Gated]
    seams: dict[str, ModuleType]


def load() -> Config:
    """Imports all that the settings name, so that a mistake shows before any check starts."""
    try:
        tools = tables.read(FILE).get("tool", {})
    except OSError as error:
        problem = f"cannot read {FILE} in {Path.cwd()}: {error.strerror}"
        raise UsageError(f"{problem}. Run the gate from the project's root") from None
    except (ValueError, RecursionError) as error:
        raise UsageError(f"{FILE} is not valid TOML: {error}") from None
    with naming(str(FILE)):
        top = tables.load_keys(
            _TOP, tables.load(dict, tools, "tool").get("conformance", {}), "tool.conformance"
        )
        subjects, seams = top.pop("subjects", {}), top.pop("seams", [])
        if not subjects and not seams:
            raise UsageError(f"there is nothing to gate. Add a table such as\n{_EXAMPLE}")
        gated = [_gated(name, top | table) for name, table in subjects.items()]
        with naming("tool.conformance.seams"):
            return Config(gated, {name: targets.load_module(name) for name in seams})


@contextmanager
def naming(place: str) -> Iterator[None]:
    """Adds to a usage error where it arose."""
    try:
        yield
    except UsageError as error:
        raise UsageError(f"{place}: {error}") from None


def _gated(name: str, table: dict[str, Any]) -> Gated:
    where = f"tool.conformance.subjects.{name}"
    options = tables.load_keys(_SUBJECT, table, where)
    with naming(where):
        if "target" not in options:
            raise UsageError('it needs target = "module:factory" or "file.py:factory"')
        target, floor = options.pop("target"), options.pop("coverage", None)
        rules, source = options.pop("rules", ()), options.pop("source", ())
        sampled = options.pop("stored_sample", True)
        if floor is not None and not 0 <= floor <= 100:
            raise UsageError(f"coverage is a percentage from 0 to 100, not {floor}")
        for rule in rules:
            require_choice("rule", rule, RULES)
        options |= {key: _code(options[key]) for key in _CODE if key in options}
        options |= {"like": targets.load(options["like"])} if "like" in options else {}
        subject = targets.load_subject(target, **options)
    seeded = replace(subject, seed=subject.seed or 0)
    return Gated(name, target, seeded, rules, floor, source, sampled)


def _code(named: str | list[str]) -> Any:
    return targets.load(named) if isinstance(named, str) else [_code(each) for each in named]
