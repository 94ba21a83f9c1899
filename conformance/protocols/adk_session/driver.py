"""Makes the calls, with ADK's own types. It is imported only once its version is known to fit."""

import re
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

from google.adk import errors
from google.adk.events.event import Event
from google.adk.sessions.base_session_service import BaseSessionService, GetSessionConfig

from conformance.protocols import frameworks
from conformance.protocols.adk_session import model
from conformance.stores.spec import Call, Caller, Refused

PROMISES_AN_ORDER = "oldest" in (BaseSessionService.list_sessions.__doc__ or "")
APPLIES_TEMP_STATE = hasattr(BaseSessionService, "_apply_temp_state")

# By the name of the error's class, as not every release has each.
_REFUSALS = {each.error: each for each in (model.EXISTS, model.STALE, model.GONE)}
_SAYS_STALE = re.compile("stale|modified in storage")
_ID_ENDING = "-0000-4000-8000-000000000000"
_HIGHEST_ID = 0xFFFFFFFF  # ids descend, so that an order by id is never the order of appending
_ACTIONS = ("artifact_delta", "transfer_to_agent")
_FIELDS = {
    *("invocation_id", "author", "branch", "content", "long_running_tool_ids", "custom_metadata"),
    *("partial", "turn_complete", "error_code", "error_message"),
}


async def lacking(service: Any) -> frozenset[str]:
    """The optional methods that it has not got. The inherited batch is a loop, and not atomic."""
    loop = getattr(BaseSessionService, "append_events", None)
    lacks = {"append_events"} if getattr(type(service), "append_events", loop) is loop else set()
    with frameworks.trying():
        try:
            await service.get_user_state(app_name="app", user_id="ann")
        except NotImplementedError, AttributeError:
            lacks.add("get_user_state")
    return frozenset(lacks)


@dataclass
class Driver:
    """One handle: the service, and the copies of sessions that were loaded through it."""

    service: Any
    copies: dict[str, Any] = field(default_factory=dict)

    async def perform(self, call: Call, caller: Caller, epoch: float) -> Any:
        try:
            return await self._perform(call, caller, epoch)
        except Exception as error:
            if refusal := _refusal_in(error):
                return refusal
            raise

    async def _perform(self, call: Call, caller: Caller, epoch: float) -> Any:
        args, service = call.args, self.service
        owner = dict(zip(("app_name", "user_id"), args["owner"], strict=True))
        address = {**owner, "session_id": model.address_of(call)[2]}
        match call.op:
            case "create_session" if "unnamed" in args:
                return await self._create_unnamed(owner)
            case "create_session":
                made = await service.create_session(**address, state=caller.owns(args["state"]))
                self._hold(made, args)
                return _session_view(caller.owns(made), epoch)
            case "get_session":
                found = await service.get_session(**address, config=_config(args, epoch))
                if found is not None and self._hold(found, args):
                    return "a session"
                return found and _session_view(caller.owns(found), epoch)
            case "delete_session":
                await service.delete_session(**address)
                return None
            case "list_sessions":
                listed = caller.owns(await service.list_sessions(**owner)).sessions
                return [[s.app_name, s.user_id, s.id, s.last_update_time] for s in listed]
            case "get_user_state":
                return caller.owns(await service.get_user_state(**owner))
        return await self._append(call, caller, epoch, address)

    def _hold(self, session: Any, args: Mapping[str, Any]) -> bool:
        if "into" in args:
            self.copies[args["into"]] = session
        return "into" in args

    async def _append(self, call: Call, caller: Caller, epoch: float, address: Any) -> Any:
        args = call.args
        session = (self.copies.pop if args["last_use"] else self.copies.get)(args["copy"], None)
        if session is None:
            return model.NO_COPY
        had, events = len(session.events), [_event(each, epoch) for each in args["events"]]
        changed = [name for e in events if not e.partial for name in e.actions.state_delta]
        caller.owns([session, events])
        try:
            if call.op == "append_events":
                await self.service.append_events(session, events)
            else:
                await self.service.append_event(session, *events)
            if flush := getattr(self.service, "flush_session", None):
                await flush(**address)  # until then, a buffering service has promised nothing
        except Exception as error:
            # ADK does not say what an append to a deleted session raises.
            if not _refusal_in(error) and await self._is_gone(address):
                return model.GONE
            raise
        # A service may also bring the copy up to date, so only our own changes are looked for.
        ours = {event.id for event in events}
        return {
            "session.events": [_short(e.id) for e in session.events[had:] if e.id in ours],
            "session.state": {key: session.state[key] for key in changed if key in session.state},
        }

    async def _is_gone(self, address: Mapping[str, str]) -> bool:
        with suppress(Exception):  # which would hide the error that matters
            return await self.service.get_session(**address) is None
        return False

    async def _create_unnamed(self, owner: Mapping[str, str]) -> dict[str, bool]:
        ids = [(await self.service.create_session(**owner)).id for _ in range(2)]
        found = [await self.service.get_session(**owner, session_id=each) for each in ids]
        for each in ids:
            await self.service.delete_session(**owner, session_id=each)
        return {"different ids": ids[0] != ids[1], "found by them": all(found)}


def _refusal_in(error: BaseException) -> Refused | None:
    names = [cls.__name__ for cls in type(error).__mro__]
    if "SessionPersistenceError" in names and error.__cause__:
        return _refusal_in(error.__cause__)  # a buffering service reports a refusal late
    if not hasattr(errors, "StaleSessionError") and _SAYS_STALE.search(str(error)):
        return model.STALE if isinstance(error, ValueError) else None  # as ADK 1 says it
    return next((_REFUSALS[name] for name in names if name in _REFUSALS), None)


def _config(args: Mapping[str, Any], epoch: float) -> GetSessionConfig | None:
    recent, since = args.get("num_recent_events"), args.get("after_timestamp")
    if recent is None and since is None:
        return None
    return GetSessionConfig(
        num_recent_events=recent, after_timestamp=None if since is None else epoch + since
    )


def _event(planned: Mapping[str, Any], epoch: float) -> Event:
    fields = {name: value for name, value in planned.items() if name in _FIELDS}
    fields["actions"] = {**planned.get("actions", {}), "state_delta": planned["state_delta"]}
    event_id = f"{_HIGHEST_ID - int(planned['id'][1:]):08x}{_ID_ENDING}"
    return Event(id=event_id, timestamp=epoch + planned["at"], **fields)


def _short(event_id: str) -> str:
    ours = event_id.endswith(_ID_ENDING)
    return f"e{_HIGHEST_ID - int(event_id[:8], 16)}" if ours else event_id


def _session_view(session: Any, epoch: float) -> dict[str, Any]:
    return {
        "address": [session.app_name, session.user_id, session.id],
        "state": session.state,
        "events": [_event_view(event, epoch) for event in session.events],
    }


def _event_view(event: Any, epoch: float) -> dict[str, Any]:
    fields = event.model_dump(include=_FIELDS, exclude_none=True)
    fields["long_running_tool_ids"] = sorted(event.long_running_tool_ids or ())
    fields["actions"] = {name: set_ for name in _ACTIONS if (set_ := getattr(event.actions, name))}
    return {
        "id": _short(event.id),
        "at": round(event.timestamp - epoch, 3),
        "state_delta": event.actions.state_delta,
        # A schema with a column for each field gives back an empty value for one that was unset.
        **{name: value for name, value in fields.items() if value},
    }
