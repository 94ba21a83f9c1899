"""The Claude Agent SDK's `SessionStore`, which mirrors transcripts.

Left open: four optional methods, whether a repeated uuid is dropped, the order of listings, and
what an empty batch does to a new session. Entries are plain dicts, so a store need not import the
SDK, and neither does this module.
"""

import re
from dataclasses import dataclass, replace
from datetime import UTC, datetime, timedelta
from functools import cache
from typing import Any, Literal, Self

from conformance.core.scenario import Scenario, step
from conformance.core.violations import Violation
from conformance.protocols.like.freedoms import any_order, assume
from conformance.protocols.like.spec import FrameworkSpec
from conformance.seams import Json

type Subpath = Literal["subagents/agent-1", "subagents/agent-10"] | None
type Entries = list[tuple[str, Json]]  # a title and any data

_OPTIONAL = ("list_sessions", "list_session_summaries", "delete", "list_subkeys")
_START = datetime(2026, 1, 2, 3, 4, tzinfo=UTC)
_TIME = "epoch milliseconds"
# Fields of an entry, and their names in a summary. Appends take turns to set those after the first,
# so that it shows if one is never folded in.
_LAST_WINS = (("customTitle", "custom_title"), ("aiTitle", "ai_title"), ("gitBranch", "git_branch"))


class Sessions:
    def __init__(self) -> None:
        self.logs: dict[tuple[str, str, Subpath], list[dict[str, Any]]] = {}

    def append(
        self, session_id: str, project_key: str, entries: Entries, subpath: Subpath = None
    ) -> None:
        _assume_sanitised(project_key, session_id)
        key = project_key, session_id, subpath
        assume(entries or key in self.logs)
        log, batch = self.logs.setdefault(key, []), _entries(entries)
        uuids = [each["uuid"] for each in (*log, *batch) if "uuid" in each]
        assume(len(set(uuids)) == len(uuids))
        log += batch

    def load(self, session_id: str, project_key: str, subpath: Subpath = None) -> Any:
        _assume_sanitised(project_key, session_id)
        return self.logs.get((project_key, session_id, subpath))

    def list_sessions(self, project_key: str, newest: None = None) -> Any:
        """Only a hard case names the `newest`, as appends that race may be stamped either way."""
        mains = self._mains(project_key)
        assume(newest is None or (mains and newest == max(mains, key=_last_serial)[0]))
        return any_order((session_id, _TIME) for session_id, _ in mains)

    def list_session_summaries(self, project_key: str) -> Any:
        return any_order((name, _TIME, _summary(log)) for name, log in self._mains(project_key))

    def delete(self, session_id: str, project_key: str, subpath: Subpath = None) -> None:
        _assume_sanitised(project_key, session_id)
        for key in list(self.logs):
            if key[:2] == (project_key, session_id) and subpath in (None, key[2]):
                del self.logs[key]

    def list_subkeys(self, session_id: str, project_key: str) -> Any:
        _assume_sanitised(project_key, session_id)
        return any_order(
            key[2] for key in self.logs if key[:2] == (project_key, session_id) if key[2]
        )

    def _mains(self, project_key: str) -> list[tuple[str, list[dict[str, Any]]]]:
        _assume_sanitised(project_key)
        return [(key[1], log) for key, log in self.logs.items() if key[::2] == (project_key, None)]


def _summary(log: list[dict[str, Any]]) -> dict[str, str]:
    first = [{"cwd": each["cwd"]} for each in log if each["cwd"]] or [{}]
    last = {name: each[field] for each in log for field, name in _LAST_WINS if field in each}
    return first[0] | last


def _last_serial(session: tuple[str, list[dict[str, Any]]]) -> str:
    return str(session[1][-1].get("uuid", ""))[-12:]


def _assume_sanitised(*names: str) -> None:
    """The SDK makes both names itself: a UUID, and a folder's path with its punctuation removed."""
    assume(all(name and "/" not in name and name.strip(".") for name in names))


def _entries(batch: Entries) -> list[dict[str, Any]]:
    """Each new entry has a uuid. The others have none, so they must be kept even if they repeat."""
    made = []
    for title, data in batch:
        is_new = re.fullmatch("v[0-9]{1,8}", title)
        uuid = {"uuid": f"{int(title[:0:-1]):08}-0000-4000-8000-{title[1:]:0>12}"} if is_new else {}
        summarised = {"cwd": title, "customTitle": title}
        if is_new:
            summarised[_LAST_WINS[1 + int(title[1:]) // 10 % 2][0]] = title
            summarised["timestamp"] = _timestamp(int(title[1:]))
        made.append({"type": "custom-title", **uuid, **summarised, "data": data})
    return made


def _timestamp(number: int) -> str:
    """Later for each call, and earlier for each entry of one, as with parallel tools' results."""
    call, place = divmod(number, 10)
    return (_START + timedelta(seconds=10 * call - place)).strftime("%Y-%m-%dT%H:%M:%S.000Z")


@dataclass(frozen=True)
class _Calls:
    store: Any

    async def append(self, entries: Entries, **key: Any) -> None:
        await self.store.append(_key(key), _entries(entries))

    async def load(self, **key: Any) -> Any:
        return await self.store.load(_key(key))

    async def list_sessions(self, project_key: str, newest: str | None = None) -> Any:
        listing = await self.store.list_sessions(project_key)
        times = {each["session_id"]: each["mtime"] for each in listing}
        if newest in times and times[newest] < max(times.values()):
            return "an older mtime for the newest session than for another"
        return [_listed(each) for each in listing]

    async def list_session_summaries(self, project_key: str) -> Any:
        listing = (
            []
            if _lacks(self.store, "list_sessions")
            else await self.store.list_sessions(project_key)
        )
        times = {each["session_id"]: each["mtime"] for each in listing}
        summaries = await self.store.list_session_summaries(project_key)
        if any(each["mtime"] < times.get(each["session_id"], 0) for each in summaries):
            return "a summary with an older mtime than its session"  # so the SDK takes it for stale
        names = {"cwd", *dict(_LAST_WINS).values()}
        return [
            (*_listed(each), {name: each["data"][name] for name in names & each["data"].keys()})
            for each in summaries
        ]

    async def delete(self, **key: Any) -> None:
        await self.store.delete(_key(key))

    async def list_subkeys(self, **key: Any) -> Any:
        return await self.store.list_subkeys(key)


def _key(parts: dict[str, Any]) -> dict[str, str]:
    return {name: part for name, part in parts.items() if part is not None}


def _listed(entry: Any) -> tuple[str, Any]:
    return entry["session_id"], _TIME if 1e12 < entry["mtime"] < 1e13 else entry["mtime"]


def _lacks(store: Any, name: str) -> bool:
    """As for the SDK, a method that is inherited from the protocol itself is absent."""
    method = getattr(store, name, None)
    return not callable(method) or getattr(method, "__module__", "") == "claude_agent_sdk.types"


@cache
def _without(names: tuple[str, ...]) -> type:
    return type("Sessions", (Sessions,), dict.fromkeys(names))


@dataclass(frozen=True)
class SessionStoreSpec(FrameworkSpec):
    like, interface = Sessions, "claude_agent_sdk.SessionStore"

    absent: tuple[str, ...] = ()

    def shaped_to(self, subject: Any) -> Self:
        return replace(self, absent=tuple(name for name in _OPTIONAL if _lacks(subject, name)))

    @property
    def modelled(self) -> type:
        return _without(self.absent)

    def adapt(self, subject: Any) -> _Calls:
        return _Calls(subject)

    @property
    def hard_cases(self) -> dict[str, list[Scenario]]:
        """`continue_conversation` resumes the session with the greatest mtime."""
        if "list_sessions" in self.absent:
            return {}
        append = step("append()")
        others = [append.but(session_id=[f"b{n}"]) for n in range(40)]  # so that the clock moves
        asking = step("list_sessions()", newest=["a"])
        return {"reads-match-writes": [[append, *others, append, asking]]}

    def why_only_advice(self, violation: Violation, steps: Scenario) -> str | None:
        if violation.rules[0] == "no-aliasing":
            return "the SDK does not change an entry once it has passed it on or loaded it"
        return None
