"""Subjects of `like` whose fault needs several writes that each act on what the last one did."""

import json
import os
from typing import NewType

import conformance
from tests.faulty import faulty

TaskId = NewType("TaskId", int)
in_memory = {"durability": "none", "backends": ["asyncio"]}


class Tasks:
    def __init__(self):
        self.states, self.keys = {}, {}

    def _new_id(self):
        return conformance.chosen()

    def _remember(self, key, task):
        self.keys[key] = task

    def add(self, key: str | None = None) -> TaskId:
        """While a task with the key is unfinished, that one is returned."""
        if key in self.keys and self.states[self.keys[key]] != "done":
            return self.keys[key]
        task = self._new_id()
        self.states[task] = "ready"
        if key is not None:
            self._remember(key, task)
        return task

    def claim(self, worker: str) -> TaskId | None:
        task = next((each for each, state in self.states.items() if state == "ready"), None)
        if task is not None:
            self.states[task] = f"with {worker}"
        return task

    def finish(self, task: TaskId, worker: str) -> None:
        if self.states[task] != f"with {worker}":
            raise PermissionError(worker)
        self.states[task] = "done"

    def state(self, task: TaskId) -> str:
        return self.states[task]


class RightTasks(Tasks):
    def __init__(self, path):
        super().__init__()

    def _new_id(self):
        return len(self.states) + 1


@faulty("reads-match-writes", like=Tasks, **in_memory)
class KeepsTheFirstTaskOfAKey(RightTasks):
    def _remember(self, key, task):
        self.keys.setdefault(key, task)


class Notes:
    def __init__(self):
        self.notes = {}

    def _starts_with(self, folder, prefix):
        return folder[: len(prefix)] == prefix

    def _candidates(self, limit):
        return list(self.notes.items())

    def put(self, folder: tuple[str, ...], name: str, text: str, tag: str | None = None) -> None:
        self.notes[folder, name] = text, tag

    def find(self, prefix: tuple[str, ...] = (), tag: str | None = None, limit: int = 9) -> list:
        found = [
            [list(folder), name, text]
            for (folder, name), (text, own_tag) in self._candidates(limit)
            if self._starts_with(folder, prefix) and tag in (None, own_tag)
        ]
        return found[:limit]


class RightNotes(Notes):
    def __init__(self, path):
        super().__init__()


@faulty("ids-stay-apart", like=Notes, profile="quick", **in_memory)
class MatchesHalfALabel(RightNotes):
    def _starts_with(self, folder, prefix):
        return "\0".join(folder).startswith("\0".join(prefix))


@faulty("reads-match-writes", like=Notes, profile="quick", **in_memory)
class FiltersOnlyWhatItHasFetched(RightNotes):
    def _candidates(self, limit):
        return super()._candidates(limit)[: limit + 20]


class Files:
    def __init__(self):
        self.files = {}

    def write(self, name: str, text: str) -> None:
        self.files[name] = text

    def move(self, source: str, target: str, overwrite: bool = False) -> None:
        if source not in self.files or source == target:
            raise KeyError(source)
        if target in self.files and not overwrite:
            raise FileExistsError(target)
        self.files[target] = self.files.pop(source)

    def everything(self) -> dict[str, str]:
        return self.files


@faulty("survives-kill", like=Files)
class RemovesWhatItOverwritesFirst:
    def __init__(self, path):
        self.file = path / "files.json"

    def _save(self, files):
        draft = self.file.with_name(os.urandom(8).hex())
        draft.write_text(json.dumps(files))
        draft.replace(self.file)

    def write(self, name, text):
        self._save(self.everything() | {name: text})

    def move(self, source, target, overwrite=False):
        model, files = Files(), self.everything()
        model.files = dict(files)
        model.move(source, target, overwrite)
        if files.pop(target, None) is not None:
            self._save(files)
        self._save(model.files)

    def everything(self):
        return json.loads(self.file.read_text()) if self.file.exists() else {}
