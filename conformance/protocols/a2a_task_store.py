"""A2A's `TaskStore`. Tasks belong to the user in the call's context.

Left open: the form of a page token, short pages, the order of ties, times finer than a second,
whether the store or the handler trims a listed task, and giving no `total_size`. Two users never
share a task id, since the server makes ids unique and a store may rely on that.
"""

import builtins
import json
from dataclasses import dataclass
from functools import cache
from importlib import import_module
from itertools import pairwise
from typing import Any, Literal

from conformance.protocols.like.freedoms import any_order, assume
from conformance.protocols.like.spec import FrameworkSpec

type User = Literal["ann", "bob"]
type Context = Literal["c1", "c10"]
type State = Literal["WORKING", "COMPLETED", "INPUT_REQUIRED"]
type Second = Literal[10, 20, 5]
type Turns = Literal[1, 0, 12]  # each adds two messages and an artifact

_MOST_PAGES = 2000


class Tasks:
    def __init__(self) -> None:
        self.tasks: dict[str, tuple[User, dict[str, Any]]] = {}

    def save(
        self,
        task_id: str,
        text: str,
        context_id: Context,
        state: State,
        at: Second,
        user: User,
        turns: Turns = 1,
    ) -> None:
        assume(task_id and self.tasks.get(task_id, (user,))[0] == user)
        self.tasks[task_id] = user, _task(task_id, text, context_id, state, at, turns)

    def get(self, task_id: str, user: User) -> Any:
        owner, task = self.tasks.get(task_id, (None, None))
        return task if owner == user else None

    def delete(self, task_id: str, user: User) -> None:
        if self.get(task_id, user):
            del self.tasks[task_id]

    def list(
        self,
        user: User,
        context_id: Context | None = None,
        state: State | None = None,
        after: Literal[7, 15] | None = None,
        page_size: Literal[1, 2] | None = None,
    ) -> Any:
        """The ids on every page, the latest first."""
        return any_order(
            task["id"]
            for owner, task in self.tasks.values()
            if owner == user and context_id in (None, task["contextId"])
            if state is None or task["status"]["state"] == f"TASK_STATE_{state}"
            if task["status"]["timestamp"] > _time(after or 0)
        )


def _task(
    task_id: str, text: str, context_id: str, state: str, at: int, turns: int = 1
) -> dict[str, Any]:
    """In the JSON form of the protocol's messages, which has no empty lists."""
    message = {"role": "ROLE_USER", "parts": [{"text": text}]}
    reply = {"messageId": "m0", "role": "ROLE_AGENT", "parts": [{"raw": "AP8="}, {"text": "?"}]}
    artifact = {"name": "report", "parts": [{"data": {"v": text}}]}
    history = reversed(list(enumerate([reply, message] * turns)))  # ids do not give the order
    lists = {
        "history": [each | {"messageId": f"m{number}"} for number, each in history],
        "artifacts": [artifact | {"artifactId": f"r{turns - turn}"} for turn in range(turns)],
    }
    return {
        "id": task_id,
        "contextId": context_id,
        "status": {"state": f"TASK_STATE_{state}", "timestamp": _time(at), "message": reply},
        **(lists if turns else {}),
        "metadata": {"note": text, "nested": {"list": [1.5, True, None]}},
    }


def _time(second: int) -> str:
    return f"2026-01-02T03:04:{second:02}Z"


@dataclass(frozen=True)
class _Calls:
    store: Any

    async def save(self, user: User, **fields: Any) -> None:
        await self.store.save(_message("Task", _task(**fields)), _context(user))

    async def get(self, task_id: str, user: User) -> Any:
        task = await self.store.get(task_id, _context(user))
        return task and import_module("google.protobuf.json_format").MessageToDict(task)

    async def delete(self, task_id: str, user: User) -> None:
        await self.store.delete(task_id, _context(user))

    async def list(self, user: User, **asked: Any) -> Any:
        request: dict[str, Any] = {
            "contextId": asked.get("context_id"),
            "status": asked.get("state") and f"TASK_STATE_{asked['state']}",
            "statusTimestampAfter": asked.get("after") and _time(asked["after"]),
            "pageSize": asked.get("page_size"),
        }
        tasks: builtins.list[Any] = []
        totals = []
        for _ in range(_MOST_PAGES):
            page = await self.store.list(_message("ListTasksRequest", request), _context(user))
            if len(page.tasks) > (request["pageSize"] or 100):
                return f"a page of {len(page.tasks)} tasks"
            tasks += page.tasks
            totals.append(page.total_size)
            if not page.next_page_token:
                break
            request["pageToken"] = page.next_page_token
        times = [task.status.timestamp.seconds for task in tasks]
        if any(one < following for one, following in pairwise(times)):
            return "an older task before a later one"
        ids = [task.id for task in tasks]
        # Only where no write can come between the count and the page. A store may give no count.
        if request["pageSize"] and totals[0] not in (0, len(ids)):
            return {"tasks": ids, "total_size": totals[0]}
        return ids


def _message(name: str, fields: dict[str, Any]) -> Any:
    empty = getattr(import_module("a2a.types.a2a_pb2"), name)()
    return import_module("google.protobuf.json_format").Parse(json.dumps(fields), empty)


def _context(user: str) -> Any:
    return import_module("a2a.server.context").ServerCallContext(user=_user(user))


@cache
def _user(name: str) -> Any:
    members = {"is_authenticated": True, "user_name": name}
    return type("User", (import_module("a2a.auth.user").User,), members)()


class TaskStoreSpec(FrameworkSpec):
    like, interface = Tasks, "a2a.server.tasks.TaskStore"
    page_walks = ("page_size",)
    needs = "a2a-sdk", "1"

    def adapt(self, subject: Any) -> _Calls:
        return _Calls(subject)
