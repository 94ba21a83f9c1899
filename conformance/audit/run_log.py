"""The file store's `<run>.run.jsonl`: its envelope, and the order of the loop's records."""

from typing import Annotated, Any

import msgspec

from conformance.audit.findings import Fault, Objection


class _Step(msgspec.Struct, gc=False):
    index: int
    action_status: str | None = None


class _Record(msgspec.Struct, gc=False):
    """What the checks need, of all types of record at once."""

    type: str
    step_index: int | None = None
    kind: Any = None
    stop_reason: Any = None
    parameters: Any = None
    step: _Step | None = None

    def __post_init__(self) -> None:
        for name in _NEEDED.get(self.type, ()):
            if getattr(self, name) is None:
                raise ValueError(f"{self.type} lacks `{name}`")
        if self.type == "intent" and self.kind not in ("model_call", "action"):
            raise ValueError(f"an intent's kind is model_call or action, not {self.kind!r}")


_NEEDED = {
    "intent": ("step_index", "kind"),
    "model_call_result": ("step_index",),
    "step_completed": ("step",),
}


class Entry(msgspec.Struct, rename="camel", gc=False):
    seq: Annotated[int, msgspec.Meta(ge=0)]
    run_id: str
    record: _Record


class RunLog:
    """Follows one run. A resume may declare an intent again, but each has one result at most."""

    decoder = msgspec.json.Decoder(Entry)
    has_ids = False

    def __init__(self) -> None:
        self._open: set[tuple[str, int | None]] = set()  # what may come next, and for which step
        self._end = 0
        self._reopening: dict[str, str] | None = None  # the parameters that would undo the end

    def follow(self, entry: Entry, line: int) -> Objection | None:
        record = entry.record
        kind, index = record.type, record.step_index
        if self._end:
            if kind == "run_started" and self._reopening and record.parameters == self._reopening:
                self._end = 0
                return None
            return Fault.STEP_AFTER_END, f"{kind:.80} comes after run_finished on line {self._end}"
        if kind == "intent" and record.kind == "model_call":
            self._open |= {("reply", index), ("completion", index)}
        elif kind == "intent":
            self._open.add(("outcome", index))
        elif kind == "model_call_result":
            self._open.add(("completion", index))  # a missing intent is reported only once
            return self._settle("reply", index, "model_call")
        elif kind == "step_completed" and (step := record.step):
            unasked = self._settle("completion", step.index, "model_call")
            acted = step.action_status is not None
            return (self._settle("outcome", step.index, "action") if acted else None) or unasked
        elif kind == "run_finished":
            self._end = line
            cancelled = record.stop_reason == "cancelled"
            self._reopening = {"reopens": str(entry.seq)} if cancelled else None
        return None

    def _settle(self, what: str, index: int | None, intent: str) -> Objection | None:
        if (what, index) in self._open:
            self._open.remove((what, index))
            return None
        return Fault.RESULT_WITHOUT_INTENT, f"the {what} of step {index} answers no {intent} intent"
