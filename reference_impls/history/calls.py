"""The calls that have no result: what is in flight, and what a crash or a cancel interrupted."""

from dataclasses import dataclass, field, replace
from typing import Literal

from conformance.seams import JournalEvent
from reference_impls.history import vocabulary as words


@dataclass(frozen=True, slots=True, kw_only=True)
class Call:
    """The request in event `seq`. `next_seq` is the event that told its `fate`.

    `in_flight`: nothing has followed, so its process may be at work or dead.
    `cut_off`: its invocation ended first.
    `repeated`: it was made again.
    `unknown`: it was not made again, and nobody knows whether it took effect.
    """

    seq: int
    invocation_id: str
    kind: str  # `model` or `tool`
    call_id: str
    tool: str
    fate: Literal["in_flight", "cut_off", "repeated", "unknown"] = "in_flight"
    next_seq: int | None = None


@dataclass(slots=True)
class Calls:
    """A call that got its result is forgotten. One in `waiting` may still get it."""

    waiting: dict[str, Call] = field(default_factory=dict)
    lost: list[Call] = field(default_factory=list)

    def copy(self) -> Calls:
        return Calls(dict(self.waiting), list(self.lost))

    def add(self, event: JournalEvent, invocation_id: str) -> None:
        if event.type in words.REQUESTS:
            self._request(event, invocation_id)
        elif event.type in words.RESULTS:
            self._settle(event, invocation_id)
        elif event.type in words.ENDINGS:
            for key, call in self.waiting.items():
                if call.invocation_id == invocation_id and call.fate == "in_flight":
                    self.waiting[key] = replace(call, fate="cut_off", next_seq=event.seq)

    def _request(self, event: JournalEvent, invocation_id: str) -> None:
        kind, call_id = words.REQUESTS[event.type], words.field(event.payload, "callId", "")
        # Tools may run side by side, so without an id a second request is no repeat.
        identity = call_id or (str(event.seq) if kind == "tool" else "")
        key = _key(invocation_id, kind, identity)
        if earlier := self.waiting.pop(key, None):
            self.lost.append(replace(earlier, fate="repeated", next_seq=event.seq))
        tool = words.field(event.payload, "tool", "") or words.field(event.payload, "name", "")
        self.waiting[key] = Call(
            seq=event.seq, invocation_id=invocation_id, kind=kind, call_id=call_id, tool=tool
        )

    def _settle(self, event: JournalEvent, invocation_id: str) -> None:
        kind, call_id = words.RESULTS[event.type], words.field(event.payload, "callId", "")
        key = _key(invocation_id, kind, call_id)
        if key not in self.waiting:  # a writer may give the id on only one event of the two
            candidates = (
                key
                for key, call in reversed(self.waiting.items())
                if (call.invocation_id, call.kind) == (invocation_id, kind)
                and not (call_id and call.call_id)
            )
            key = next(candidates, key)
        call = self.waiting.pop(key, None)
        if call and words.has_unknown_outcome(event):
            self.lost.append(replace(call, fate="unknown", next_seq=event.seq))


def _key(invocation_id: str, kind: str, identity: str) -> str:
    return repr((invocation_id, kind, identity))  # text, so that a summary can be saved as JSON
