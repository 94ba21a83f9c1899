"""A store's history as numbered steps and a picture."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from conformance.core.history import History, Narrator
from conformance.core.results import Span
from conformance.core.tracebacks import Raised
from conformance.core.values import show
from conformance.core.violations import Violation
from conformance.stores.history import MAIN, Called, Struck
from conformance.stores.spec import Call, Refused, Spec
from conformance.stores.states import UNKNOWN

_LONGEST_ANSWER = 60
_READS_TOLD = 3  # of those in a row


class StoreNarrator(Narrator):
    def __init__(self, backend: str, violation: Violation, spec: Spec[Any]) -> None:
        super().__init__(backend, violation)
        self.spec = spec
        self._untold: list[Called] = []  # the latest reads, of which only some will be told
        self._last_call: Call | None = None
        self._last_writes: dict[str, Span] = {}  # by key
        self._in_doubt = False  # a write gave no answer, and no read has been told since
        self._offenders = 1  # how many of the last bars break the rule

    def tell(self, history: History) -> None:
        if isinstance(last := history[-1], Called) and not last.struck:
            history = [*history[:-1], replace(last, outcome=UNKNOWN)]  # which is shown as "got"
        super().tell(history)
        last_reads = self._untold[-1:]  # it is the one that failed, so it is told in any case
        self._untold = [each for each in self._untold[:-1] if not each.planned.is_look]
        for read in last_reads:
            self.say_call(read.call, read.handle)
        # A wrong read is marked together with the write that it should have shown.
        write = self._last_writes.get(last_reads[0].call.key) if last_reads else None
        self.spans = [
            replace(span, mark=span.mark or "offending")
            if span is write or place >= len(self.spans) - self._offenders
            else span
            for place, span in enumerate(self.spans)
        ]

    def tell_call(self, called: Called) -> None:
        self._last_call = called.call
        if called.struck or self.spec.op(called.call.op).writes:
            remark = self.remark_on(called.struck, called.outcome)
            failed = "failure" if isinstance(called.outcome, Raised) else None
            self.say_call(
                called.call,
                called.handle,
                remark,
                called.struck.fault.mark if called.struck else failed,
            )
            self._in_doubt |= called.outcome is UNKNOWN
        else:
            self._untold.append(called)

    def end_look(self, *, is_told: bool) -> None:
        """A look may be many reads. One stands for them all, as it may have mended something."""
        looks = [each for each in self._untold if each.planned.is_look]
        self._untold = [each for each in self._untold if not each.planned.is_look]
        self._untold += looks[:is_told]

    def tell_overlap(self, calls: Sequence[Called], remark: str | None) -> None:
        self._tell_reads()
        now, moments = self.now, sorted(time for each in calls for time in (each.start, each.end))
        for number, each in enumerate(calls, 1):
            text, lane = self.source_of(each.call, each.handle), f"task {number}"
            start, end = now + moments.index(each.start), now + moments.index(each.end) + 1
            self.lines.append(
                f"{lane}: {text}  # {remark}" if remark and number == 1 else f"{lane}: {text}"
            )
            self.spans.append(Span(text, lane, start, end))
        self._last_call, self._offenders = calls[-1].call, len(calls)

    def remark_on(self, struck: Struck | None, outcome: Any) -> str:
        remarks = [struck.fault.describe(struck, self)] if struck else []
        if isinstance(outcome, Raised | Refused):
            remarks.append(f"raises {outcome.type if isinstance(outcome, Raised) else outcome}")
        elif struck and outcome is not UNKNOWN and outcome is not None:
            remarks.append("yet it returns")
        return ", ".join(filter(None, remarks))

    def say_call(self, call: Call, handle: str, remark: str = "", mark: str | None = None) -> None:
        self.say(self.source_of(call, handle), remark, lane=self.name_of(handle), mark=mark)
        self._last_call = call
        if self.spec.op(call.op).writes:
            self._last_writes[call.key] = self.spans[-1]

    def say(
        self, line: str, remark: str = "", *, lane: str = "caller", mark: str | None = None
    ) -> None:
        self._tell_reads()
        super().say(line, remark, lane=lane, mark=mark)
        self._offenders = 1

    def begin_round(self) -> None:
        self._tell_reads()
        super().begin_round()

    def _tell_reads(self) -> None:
        reads, self._untold = self._untold, []
        for read in reads[:_READS_TOLD]:
            self.say_call(read.call, read.handle, self._gave(read) if self._in_doubt else "")
            self._in_doubt = False
        if reads[_READS_TOLD:]:
            self.say("...", "more reads", lane=self.name_of(reads[-1].handle))

    def _gave(self, read: Called) -> str:
        """An answer that showed whether a write had landed explains what is wanted later."""
        if read.outcome is UNKNOWN or isinstance(read.outcome, Raised | Refused):
            return ""
        nothing = self.spec.apply(self.spec.empty(), read.call)[1]
        answer, _ = self.spec.comparable(read.call, read.outcome, nothing)
        is_telling = type(answer) is not str and len(show(answer)) <= _LONGEST_ANSWER
        return f"gives {show(answer)}" if is_telling else ""

    def source_of(self, call: Call, handle: str = MAIN) -> str:
        return f"{self.name_of(handle)}.{self.spec.describe(call)}"

    def name_of(self, handle: str) -> str:
        return self.spec.noun if handle == MAIN else handle

    def promise(self) -> str | None:
        return self.spec.promise(self.violation.rules[0], self._last_call)
