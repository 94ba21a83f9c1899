"""Replay files: a failing scenario as JSON, which any later version can play."""

import hashlib
import json
import re
import tempfile
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any

import msgspec

from conformance.core.rules import RULES
from conformance.core.scenario import Step
from conformance.core.subject import UsageError, require_choice

FOLDER = Path(".conformance")
SCHEMA_VERSION = 1


@dataclass(frozen=True)
class Replay:
    subject: str
    target: str | None
    kind: str
    durability: str
    seed: int
    backend: str
    rule: str
    player: str
    steps: tuple[Step, ...]
    like: str | None = None  # loads the model
    thread_safe: bool = False

    def to_json(self) -> dict[str, object]:
        steps = [step.to_json() for step in self.steps]
        unused = () if self.kind == "like" else ("like", "thread_safe")
        fields = {name: value for name, value in asdict(self).items() if name not in unused}
        return {"schema_version": SCHEMA_VERSION, **fields, "steps": steps}

    def save(self) -> Path:
        text = json.dumps(self.to_json(), indent=1) + "\n"
        digest = hashlib.sha256(repr(self.steps).encode()).hexdigest()[:6]
        file = _folder_of(self.subject) / f"{self.rule}-{self.backend}-{digest}.json"
        try:
            file.parent.mkdir(parents=True, exist_ok=True)
            (FOLDER / ".gitignore").write_text("*\n")
            file.write_text(text)
        except OSError:  # a read-only checkout must not cost the user the verdict
            file = Path(tempfile.mkdtemp(prefix="replay-")) / file.name
            file.write_text(text)
        return file


def load(file: Path) -> Replay:
    try:
        return from_json(json.loads(file.read_bytes()))
    except OSError as error:
        raise UsageError(f"cannot read {file}: {error.strerror}") from None
    except UsageError as error:
        raise UsageError(f"{file}: {error}") from None
    except (ValueError, KeyError, TypeError, AttributeError, RecursionError) as error:
        problem = f"{file} is not a replay file ({error!r}): run the check again for a new one"
        raise UsageError(problem) from None


def from_json(data: dict[str, Any]) -> Replay:
    if data["schema_version"] > SCHEMA_VERSION:
        raise UsageError("a newer seam-conformance wrote this replay: upgrade to play it")
    saved = msgspec.convert(data | {"steps": []}, Replay)
    require_choice("rule", saved.rule, RULES)
    return replace(saved, steps=tuple(map(Step.from_json, data["steps"])))


def saved_for(subject: str) -> Iterator[Replay]:
    """The newest first."""
    files = [file for file in _folder_of(subject).glob("*.json") if file.is_file()]
    files.sort(key=lambda file: -file.stat().st_mtime)
    for file in files[:50]:
        with suppress(UsageError):
            yield load(file)


def _folder_of(subject: str) -> Path:
    digest = hashlib.sha256(subject.encode(errors="replace")).hexdigest()[:4]
    name = re.sub(r"[^A-Za-z0-9_]+", "-", subject)[-40:].strip("-")
    return FOLDER / f"{name}-{digest}"
