"""What a session service must answer. Events are plain dicts with the fields of an `Event`."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any

from conformance.stores.spec import Call, Refused

Owner = tuple[str, str]  # an app and a user
Address = tuple[str, str, str]  # and a session's id

EXISTS = Refused("AlreadyExistsError")
STALE = Refused("StaleSessionError")
GONE = Refused("SessionNotFoundError")
NO_COPY = Refused("NameError, as there was no such session")


@dataclass(frozen=True)
class Stored:
    revision: str  # names the last write
    state: Mapping[str, Any] = field(default_factory=dict)
    events: tuple[Mapping[str, Any], ...] = ()


@dataclass(frozen=True)
class Service:
    sessions: Mapping[Address, Stored] = field(default_factory=dict)
    shared: Mapping[tuple[str, ...], Mapping[str, Any]] = field(default_factory=dict)  # by scope
    copies: Mapping[str, str] = field(default_factory=dict)  # each `Session` held, to its revision

    def state_of(self, address: Address) -> dict[str, Any]:
        app, user = self.shared.get(address[:1], {}), self.shared.get(address[:2], {})
        return {**self.sessions[address].state, **app, **user}

    def storing(self, address: Address, stored: Stored, delta: Mapping[str, Any]) -> Service:
        own, shared = dict(stored.state), dict(self.shared)
        for name, value in lasting(delta).items():
            if name.startswith(("app:", "user:")):
                scope = address[:1] if name.startswith("app:") else address[:2]
                shared[scope] = {**shared.get(scope, {}), name: value}
            else:
                own[name] = value
        sessions = {**self.sessions, address: replace(stored, state=own)}
        return replace(self, sessions=sessions, shared=shared)

    def holding(self, copy: str | None, address: Address) -> Service:
        held = {copy: self.sessions[address].revision} if copy else {}
        return replace(self, copies={**self.copies, **held})


def lasting(delta: Mapping[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in delta.items() if not name.startswith("temp:")}


def address_of(call: Call) -> Address:
    app, user = call.args["owner"]
    return app, user, call.args.get("session_id", call.key)


def apply(service: Service, call: Call, *, fences: bool) -> tuple[Service, Any]:
    """With `fences`, an append through a superseded copy is refused; without, it is merged."""
    address = app, user, _ = address_of(call)
    match call.op:
        case "create_session" if "unnamed" in call.args:
            return service, {"different ids": True, "found by them": True}
        case "create_session":
            return _create(service, address, call.args)
        case "get_session":
            return _get(service, address, call.args)
        case "delete_session":
            kept = {each: stored for each, stored in service.sessions.items() if each != address}
            return replace(service, sessions=kept), None
        case "list_sessions":
            found = (each for each in service.sessions if each[0] == app)
            return service, [list(each) for each in found if user in (each[1], None)]
        case "get_user_state":
            state = service.shared.get((app, user), {})
            return service, {name.removeprefix("user:"): value for name, value in state.items()}
    service, answer = _append(service, address, call.args, fences)
    if call.args["last_use"]:
        copies = {name: at for name, at in service.copies.items() if name != call.args["copy"]}
        service = replace(service, copies=copies)
    return service, answer


def _create(service: Service, address: Address, args: Mapping[str, Any]) -> tuple[Service, Any]:
    if address in service.sessions:
        return service, EXISTS
    service = service.storing(address, Stored(args["revision"]), args["state"] or {})
    return _get(service.holding(args.get("into"), address), address, {})


def _get(service: Service, address: Address, args: Mapping[str, Any]) -> tuple[Service, Any]:
    if address not in service.sessions:
        return service, None
    if "into" in args:
        return service.holding(args["into"], address), "a session"
    since = args.get("after_timestamp")
    events = [e for e in service.sessions[address].events if since is None or e["at"] >= since]
    recent = args.get("num_recent_events", len(events))
    events = events[max(len(events) - recent, 0) :]
    return service, {"address": list(address), "state": service.state_of(address), "events": events}


def _append(
    service: Service, address: Address, args: Mapping[str, Any], fences: bool
) -> tuple[Service, Any]:
    """The answer is what the call added to the caller's copy, `temp:` state included."""
    copy, events = args["copy"], [each for each in args["events"] if not each.get("partial")]
    if copy not in service.copies:
        return service, NO_COPY
    if events and address not in service.sessions:
        return service, GONE
    if events and fences and service.copies[copy] != service.sessions[address].revision:
        return service, STALE
    changes: dict[str, Any] = {}
    for event in events:
        before, delta = service.sessions[address], event["state_delta"]
        kept = {**event, "state_delta": lasting(delta)}
        after = Stored(event["id"], before.state, (*before.events, kept))
        service = service.storing(address, after, delta).holding(copy, address)
        changes |= delta
    return service, {"session.events": [each["id"] for each in events], "session.state": changes}
