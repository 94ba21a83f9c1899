"""The OpenAI Agents SDK's `Session`.

The promises are those in the docstrings of `agents.memory.session`. A negative limit is left open
there, so it is not checked. Items are plain dicts, so nothing of the SDK is imported.
"""

from collections.abc import AsyncIterator, Callable, Mapping, Sequence
from contextlib import AbstractAsyncContextManager, asynccontextmanager
from dataclasses import dataclass, field
from typing import Any, Self

import anyio
from anyio.abc import TaskGroup

from conformance.core.scenario import Scenario, Step, step
from conformance.core.values import show, source
from conformance.core.violations import Violation
from conformance.protocols import frameworks, promises
from conformance.stores import pools
from conformance.stores.spec import Call, Caller, Op, Serials, Spec
from conformance.stores.summaries import count

Item = dict[str, Any]
Histories = Mapping[str, tuple[Item, ...]]
Opener = Callable[..., AbstractAsyncContextManager[Any]]

_ALL = 100_000
_ITEMS = ("user", "assistant", "call", "output", "reasoning", "same-again", "same-id")
_OPS = (
    Op(
        "add_items",
        {
            "count": (2, 1, 0, 12),  # a turn is saved in one call, so the plainest is a batch
            "item": _ITEMS,
        },
        writes=True,
        takes_value=True,
        retryable=True,
    ),
    Op("pop_item", writes=True, overwrites=True),
    Op("clear_session", writes=True, overwrites=True),
    Op("get_items", {"limit": (None, 1, 0, 2, 3, 11, 100, 1000)}),
)

_ADD = step("add_items")
_LONG_BATCH = _ADD.but(count=105)  # as compaction writes: more than a back end may take at once
_HARD_CASES = {
    "reads-match-writes": ((_ADD, _LONG_BATCH),),
    "values-round-trip": (tuple(_ADD.but(item=each, value="past-64k") for each in _ITEMS),),
    "failed-write-is-atomic": ((_ADD, _LONG_BATCH.but(value=pools.UNSTORABLE)),),
    "survives-kill": tuple((_ADD, step("kill", _LONG_BATCH, changes=n)) for n in (1, 2)),
}


@dataclass(frozen=True)
class OpenAISessionSpec(Spec[Histories]):
    noun = "sessions"
    warm_up = (step("add_items"),)
    program = "conformance.protocols.openai_program:RunnerProgram"

    default_limit: int | None = None  # from the session's settings
    compacts: bool = False

    @classmethod
    async def fit(cls, subject: Any) -> Self:
        if frameworks.installed_version("openai-agents"):  # a session need not depend on the SDK
            frameworks.require_version("openai-agents", "0.2")
        return cls(
            getattr(getattr(subject, "session_settings", None), "limit", None),
            hasattr(subject, "run_compaction"),
        )

    @classmethod
    @asynccontextmanager
    async def connect(cls, open_subject: Opener) -> AsyncIterator[_Sessions]:
        async with open_subject(session_id="a") as first, anyio.create_task_group() as holders:
            sessions = _Sessions(open_subject, holders, {"a": first})
            yield sessions
            sessions.closing.set()

    async def subject_in(self, handle: _Sessions) -> Any:
        return await handle.get("a")

    @property
    def ops(self) -> Sequence[Op]:
        return _OPS

    @property
    def contenders(self) -> Sequence[Step]:
        return step("add_items"), step("pop_item")

    @property
    def hard_cases(self) -> Mapping[str, Sequence[Scenario]]:
        return _HARD_CASES

    @property
    def newest_page(self) -> Step:
        return step("get_items", limit=2)

    @property
    def not_applicable(self) -> Mapping[str, str]:
        if self.compacts:  # which would change the items, and may call a paid model
            return {"framework-agrees": "the Runner would have it compact its history"}
        return frameworks.why_no_programs("openai-agents", "0.6")

    @property
    def warnings(self) -> Sequence[str]:
        return frameworks.if_newer("openai-agents", 0)

    def empty(self) -> Histories:
        return {}

    def resolve(
        self, state: Histories, op: str, args: Mapping[str, Any], serials: Serials
    ) -> list[Call]:
        key = args["key"]
        if op == "add_items":
            # The value goes last, so that a write which it spoils has something to undo.
            values = [*[[0]] * args["count"], args["value"]][1:]
            items = [_item(args["item"], value, serials.next("item")) for value in values]
            return [Call(op, key, {"items": items})]
        if args.get("limit") is None:
            return [Call(op, key)]
        return [Call(op, key, {"limit": args["limit"]}, paged=True)]

    def apply(self, state: Histories, call: Call) -> tuple[Histories, Any]:
        history, answer = state.get(call.key, ()), None
        match call.op:
            case "get_items":
                limit = call.args.get("limit", self.default_limit)
                return state, list(history[0 if limit is None else max(len(history) - limit, 0) :])
            case "add_items":
                history = (*history, *call.args["items"])
            case "pop_item" if history:
                history, answer = history[:-1], history[-1]
            case "clear_session":
                history = ()
        return {key: items for key, items in {**state, call.key: history}.items() if items}, answer

    def outcomes(self, state: Histories, call: Call) -> Sequence[tuple[Histories, Any]]:
        """With no limit the protocol promises all items, and the SDK's own sessions apply their
        settings' limit. The Runner passes that limit itself, so either is right."""
        usual = self.apply(state, call)
        if call.op == "get_items" and not call.args and self.default_limit is not None:
            return [usual, (state, list(state.get(call.key, ())))]
        return [usual]

    def looks(self, state: Histories, key: str) -> list[Call]:
        return [Call("get_items", key, {} if self.default_limit is None else {"limit": _ALL})]

    def other_looks(self, state: Histories, key: str) -> list[Call]:
        return [Call("get_items", key, {"limit": _ALL})]

    async def perform(self, subject: _Sessions, call: Call, caller: Caller) -> Any:
        session = await subject.get(call.key)
        match call.op:
            case "get_items":
                return caller.owns(await session.get_items(**call.args))
            case "pop_item":
                return caller.owns(await session.pop_item())
            case "add_items":
                await session.add_items(caller.owns(call.args["items"]))
            case "clear_session":
                await session.clear_session()
        return None

    def describe(self, call: Call) -> str:
        made = source(call.op, **call.args)
        if items := call.args.get("items"):
            shown = show(items[-1])
            others = f"<{len(items) - 1} more>, " * (len(items) > 1)
            made = f"add_items([{others}{shown}])"
            if len(items) == 2 and len(shown) < 45:
                made = source(call.op, items)
        return f"get({show(call.key)}).{made}"

    def comparable(self, call: Call, got: Any, wanted: Any) -> tuple[Any, Any]:
        if isinstance(got, list) and isinstance(wanted, list) and len(got) != len(wanted):
            return count(got, "item"), count(wanted, "item")
        return got, wanted

    def promise(self, rule: str, call: Call | None) -> str:
        return promises.of_openai(rule, call)

    def why_only_advice(self, violation: Violation, steps: Scenario) -> str | None:
        return promises.advice_on_openai(steps)


@dataclass
class _Sessions:
    """One handle: a session for each id, made when it is first used.

    A task of its own opens and closes each, so that no cancel meant for a call hits the factory.
    """

    open_subject: Opener
    holders: TaskGroup
    opened: dict[str, Any]
    closing: anyio.Event = field(default_factory=anyio.Event)
    tried: dict[str, anyio.Event] = field(default_factory=dict)
    errors: dict[str, Exception] = field(default_factory=dict)

    async def get(self, session_id: str) -> Any:
        if session_id not in self.opened:
            if session_id not in self.tried:
                self.tried[session_id] = anyio.Event()
                self.holders.start_soon(self._hold, session_id)
            await self.tried[session_id].wait()
        if session_id not in self.opened:
            raise self.errors[session_id]
        return self.opened[session_id]

    async def _hold(self, session_id: str) -> None:
        try:
            async with self.open_subject(session_id=session_id) as self.opened[session_id]:
                self.tried[session_id].set()
                await self.closing.wait()
        except Exception as error:
            if session_id in self.opened:
                raise
            self.errors[session_id] = error
            self.tried.pop(session_id).set()  # the next call tries again


def _item(kind: str, value: Any, number: int) -> Item:
    text = pools.text_for(value, number)
    call = {"type": "function_call", "call_id": f"call_{number}", "name": "tool", "arguments": "{}"}
    if not isinstance(value, str) and not pools.is_filler(value):
        return call | {"provider_data": {"v": value}}  # where an item holds any JSON
    match kind:
        case "assistant" | "same-id":
            return {
                # The SDK gives this one id to every item of a Chat Completions model.
                "id": "__fake_id__" if kind == "same-id" else f"msg_{number}",
                "type": "message",
                "role": "assistant",
                "status": "completed",
                "content": [{"type": "output_text", "text": text, "annotations": []}],
            }
        case "call":
            return call
        case "output":
            return {"type": "function_call_output", "call_id": f"call_{number}", "output": text}
        case "reasoning":
            summary = [{"type": "summary_text", "text": text}]
            return {"id": f"rs_{number}", "type": "reasoning", "summary": summary}
        case "same-again":
            return {"role": "user", "content": "yes"}
    return {"role": "user", "content": text}
