"""Google ADK's `BaseSessionService`.

Left open by ADK, and so not checked: spaces round a session's id, which some services strip; the
state in a listing; an event sent twice; and whether a service detects stale copies at all. One that
detects the plainest must detect them all. pydantic writes NaN and infinity as null on purpose.
"""

import time
from collections.abc import AsyncIterator, Callable, Mapping, Sequence
from contextlib import AbstractAsyncContextManager, asynccontextmanager
from dataclasses import dataclass, replace
from typing import Any, Self

from conformance.core.scenario import Scenario, Step, step
from conformance.core.values import show, source
from conformance.core.violations import Violation
from conformance.protocols import frameworks, promises
from conformance.protocols.adk_session import choices, model
from conformance.protocols.adk_session.model import Service
from conformance.stores.commands import LentCaller
from conformance.stores.spec import Call, Caller, Op, Serials, Spec
from conformance.stores.summaries import count, listing

_DAY = 86_400
_COPY = "session.state"
_SESSIONS_TOLD = 4


@dataclass(frozen=True)
class AdkSessionSpec(Spec[Service]):
    noun = "service"
    address = ("app", "user", "key")
    warm_up = (step("append_event"),)
    program = "conformance.protocols.adk_session.program:RunnerProgram"

    epoch: float = 0.0  # events are stamped from here on, later than any session's creation
    lacks: frozenset[str] = frozenset()
    fences: bool = False  # it refuses an append through a stale copy
    sorts_listings: bool = True  # ADK 1 promises no order
    applies_temp: bool = True  # to the caller's copy, which the base class of 1.22 does not

    @classmethod
    async def fit(cls, subject: Any) -> Self:
        frameworks.require_version("google-adk", "1.22")
        from conformance.protocols.adk_session.driver import (
            APPLIES_TEMP_STATE,
            PROMISES_AN_ORDER,
            Driver,
            lacking,
        )

        spec = cls(float(int(time.time()) + _DAY))
        driver, answer = Driver(subject), None
        rivalry = choices.Plan(Service(), {"key": "fitting", "meanwhile": "later"}, Serials())
        with frameworks.trying():
            for call in rivalry.calls("append_event"):
                answer = await spec.perform(driver, call, LentCaller())
        lacks, fences = await lacking(subject), answer == model.STALE
        spec = replace(spec, sorts_listings=PROMISES_AN_ORDER, applies_temp=APPLIES_TEMP_STATE)
        return replace(spec, lacks=lacks, fences=fences)

    @classmethod
    @asynccontextmanager
    async def connect(
        cls, open_subject: Callable[..., AbstractAsyncContextManager[Any]]
    ) -> AsyncIterator[Any]:
        from conformance.protocols.adk_session.driver import Driver

        async with open_subject() as service:
            yield Driver(service)

    async def subject_in(self, handle: Any) -> Any:
        return handle.service

    @property
    def ops(self) -> Sequence[Op]:
        return [op for op in choices.OPS if op.name not in self.lacks]

    @property
    def contenders(self) -> Sequence[Step]:
        # Two sessions share their user's state, and a lost update shows only under another name.
        return step("append_event"), step("append_event", key="b", delta="other-names")

    @property
    def rivals(self) -> Sequence[Scenario]:
        return [self.contenders]

    @property
    def hard_cases(self) -> Mapping[str, Sequence[Scenario]]:
        return choices.HARD_CASES

    @property
    def newest_page(self) -> Step:
        return step("get_session", recent=2)

    @property
    def warnings(self) -> Sequence[str]:
        return frameworks.if_newer("google-adk", 2)

    def empty(self) -> Service:
        return Service()

    def resolve(
        self, state: Service, op: str, args: Mapping[str, Any], serials: Serials
    ) -> list[Call]:
        padded = args["key"] != args["key"].strip()
        return [] if padded else choices.Plan(state, args, serials).calls(op)

    def apply(self, state: Service, call: Call) -> tuple[Service, Any]:
        return model.apply(state, call, fences=self.fences)

    def looks(self, state: Service, key: str) -> list[Call]:
        others = sorted(address[:2] for address in state.sessions if address[2] == key)
        owners = dict.fromkeys([choices.OWNERS[0], *others])
        return [Call("get_session", key, {"owner": owner}) for owner in owners]

    async def perform(self, subject: Any, call: Call, caller: Caller) -> Any:
        return await subject.perform(call, caller, self.epoch)

    def comparable(self, call: Call, got: Any, wanted: Any) -> tuple[Any, Any]:
        if call.op == "list_sessions":
            if len(got) != len(wanted) and len(wanted) > _SESSIONS_TOLD:
                return count(got, "session"), count(wanted, "session")
            return sorted(each[:3] for each in got), sorted(wanted)
        if wanted == model.GONE:  # how a service says so is open; a look shows what it stored
            return wanted, wanted
        appended = all(isinstance(each, dict) and _COPY in each for each in (got, wanted))
        if appended and not self.applies_temp:
            got, wanted = ({**each, _COPY: model.lasting(each[_COPY])} for each in (got, wanted))
        if all(isinstance(each, dict) and "events" in each for each in (got, wanted)):
            wanted = {**wanted, "events": _in_either_order(got["events"], wanted["events"])}
            ids = [[event["id"] for event in each["events"]] for each in (got, wanted)]
            if ids[0] != ids[1]:
                return listing("events", ids[0]), listing("events", ids[1])
            if call.op == "create_session":  # whether this copy keeps `temp:` state is open
                got = {**got, "state": model.lasting(got["state"])}
        return got, frameworks.allowing(frameworks.as_pydantic_writes, got, wanted)

    def witness(self, memory: dict[Any, Any], call: Call, got: Any) -> str | None:
        judged = call.op == "list_sessions" and self.sorts_listings
        times = [each[3] for each in got] if judged else []
        if times != sorted(times):
            return "the sessions are not listed oldest first"
        if times and "newest" in call.args and [call.key, times[-1]] not in [s[2:] for s in got]:
            return "the session that was last appended to is not listed as the newest"
        return None

    def describe(self, call: Call) -> str:
        args = dict(call.args)
        if "copy" in args:
            events = ", ".join(map(_describe_event, args["events"]))
            return f"{call.op}({args['copy']}, {events if call.op[-1] != 's' else f'[{events}]'})"
        named = call.op not in ("list_sessions", "get_user_state") and "unnamed" not in args
        address = [*args["owner"], *[model.address_of(call)[2]] * named]
        shown = ("state", "num_recent_events", "after_timestamp")
        line = source(call.op, *address, **{n: args[n] for n in shown if args.get(n) is not None})
        return f"{line}  # as {args['into']}" if "into" in args else line

    def promise(self, rule: str, call: Call | None) -> str:
        return promises.of_adk(rule, call)

    def why_only_advice(self, violation: Violation, steps: Scenario) -> str | None:
        return promises.advice_on_adk(violation, steps)


def _in_either_order(got: list[Any], wanted: list[Any]) -> list[Any]:
    """Racing appends land out of time order by chance. Only the hard cases judge such an order."""
    by_time = sorted(wanted, key=lambda event: event["at"])
    by_chance = all(event["at"] == int(event["id"][1:]) * choices.TICK for event in wanted)
    sorts = [event["id"] for event in got] == [event["id"] for event in by_time]
    return by_time if by_chance and sorts else wanted


def _describe_event(event: Mapping[str, Any]) -> str:
    partial = ", partial=True" * ("partial" in event)
    delta = show(event["state_delta"])
    return f"Event({event['id']}, timestamp=t+{event['at']}, state_delta={delta}{partial})"
