"""An order and its history, as a line of a program and as bars in a picture."""

from collections.abc import Iterator, Sequence
from itertools import groupby

from conformance.core.history import Narrator
from conformance.core.results import Span
from conformance.core.values import source
from conformance.episodes.history import NEVER
from conformance.runtimes.faults import fault_of
from conformance.runtimes.history import Fact, Order, fault_among

_LANES = {"append": "store", "read": "store", "model": "calls", "execute": "calls", "emit": "sink"}


class RunNarrator(Narrator):
    def say_call(self, order: Order, facts: Sequence[Fact], *, together: bool) -> None:
        line, found = _line(order, facts, self.backend), self.violation
        self.lines.append(f"task: {line}" if together else line)
        self.spans += _spans(order, facts, f"{found.got} {found.wanted}")


def _line(order: Order, facts: Sequence[Fact], backend: str) -> str:
    args = order.args
    shown = {name: args[name] for name in ("max_steps", "replay", "sink") if name in args}
    remarks = list(_remarks(order, facts, backend))
    call = source(f"runtime.{order.op}", order.settings.run_id, **shown)
    return f"{call}  # {'; '.join(remarks)}" if remarks else call


def _remarks(order: Order, facts: Sequence[Fact], backend: str) -> Iterator[str]:
    args = order.args
    if order.op == "run" and order.script:
        yield f"the model says {_turns(order.script)}, answer"
    if "change" in args:
        yield f"settings: {args['change']}"
    if "pace" in args:
        yield f"seams: {args['pace']}"
    if failing := args.get("sink_fails"):
        yield f"emit {', '.join(map(str, failing))} raises {args.get('error', 'OSError')}"
    if moment := fault_among(order, facts):
        running = [fact for fact in facts if fact.began < moment.began < fact.ended]
        place = f"in {running[-1]}" if running else "between seam calls"
        yield fault_of(order.fault).describe(order, moment, place, backend)


def _turns(script: Sequence[str]) -> str:
    streaks = ((turn, len(list(streak))) for turn, streak in groupby(script))
    return ", ".join(f"{turn} {times} times" if times > 1 else turn for turn, times in streaks)


def _spans(order: Order, facts: Sequence[Fact], offence: str) -> Iterator[Span]:
    """`offence` is the text of the violation, which names the calls to highlight."""
    run, fault = f"run {order.settings.run_id}", fault_of(order.fault)
    first = min((fact.began for fact in facts), default=0)
    last = max((f.began if f.ended == NEVER else f.ended for f in facts), default=0)
    calls = [fact for fact in facts if fact.seam in _LANES]
    cancel = next((fact.began for fact in facts if fact.seam == "cancel"), None)
    offenders = {fact.began for fact in _offenders(calls, offence, cancel)}
    kept_cancel = cancel is not None and offence.endswith(" a cancel")
    mark = "offending" if kept_cancel else None
    yield Span(f"{order.op}()", run, first, last + 1, mark)
    for fact in facts:
        start = fact.began
        if fact.seam == fault.name:
            yield Span(fact.seam, f"{run}: faults", start, start + 1, fault.mark)
        elif fact.seam in _LANES:
            mark = "offending" if fact.began in offenders else "failure" if fact.failure else None
            end = min(fact.ended, last) + 1
            yield Span(str(fact), f"{run}: {_LANES[fact.seam]}", start, end, mark)


def _offenders(calls: Sequence[Fact], offence: str, cancel: int | None) -> Iterator[Fact]:
    """The calls that the violation names, each with the write or the cancel that it ignored."""
    if offence.endswith((" a cancel", " no new work")):
        yield from [call for call in calls if call.failure == "cancel"][:1]
    for position, call in enumerate(calls):
        later = calls[position + 1 :]
        if "(" in str(call) and str(call) in offence:
            yield call
            if call.seam == "emit" and "append" in offence:
                stored = f"append(StepCompleted {getattr(call.argument.step, 'index', '?')}"
                yield from (f for f in calls if str(f).startswith((f"{stored})", f"{stored} ")))
        elif call.seam in ("model", "execute") and offence.startswith(f"{call} "):
            before = calls[position - 1]
            declared = position and _is_intent(before) and before.ended < call.began
            if not declared or (cancel is not None and call.began > cancel):
                yield call
            if not declared:
                yield from filter(_is_intent, [before, *later[:1]] if position else later[:1])


def _is_intent(call: Fact) -> bool:
    return str(call).startswith("append(Intent")
