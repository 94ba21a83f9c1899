"""An order and its history, as a line of a program and as bars in a picture."""

from collections.abc import Iterator, Sequence

from conformance.faults.cancel import Cancel
from conformance.results import Span
from conformance.runs.history import NEVER, Fact, Order, name_of
from conformance.storage.spec import source

_MARKS = {
    "cancel": "cancel",
    "crash": "crash",
    "kill": "crash",
    "fail": "failure",
    "rival": "failure",
}


def line(order: Order, facts: Sequence[Fact], backend: str) -> str:
    args = order.args
    shown = {name: args[name] for name in ("max_steps", "replay", "sink") if name in args}
    remarks = list(_remarks(order, facts, backend))
    call = source(f"runtime.{order.op}", order.settings.run_id, **shown)
    return f"{call}  # {'; '.join(remarks)}" if remarks else call


def _remarks(order: Order, facts: Sequence[Fact], backend: str) -> Iterator[str]:
    args = order.args
    if order.op == "run" and order.script:
        yield f"the model says {', '.join(order.script)}, answer"
    if "change" in args:
        yield f"settings: {args['change']}"
    if "pace" in args:
        yield f"seams: {args['pace']}"
    if failing := args.get("sink_fails"):
        yield f"emit {', '.join(map(str, failing))} raises {args.get('error', 'OSError')}"
    moment = next((fact for fact in facts if fact.seam in _MARKS), None)
    if moment is None or order.fault is None:
        return
    running = [f for f in facts if f.began < moment.began < f.ended and f.seam not in _MARKS]
    place = f"in {running[-1]}" if running else "between seam calls"
    fault = order.fault.args
    if moment.seam == "cancel":
        broken = ", and the store fails" if fault.get("store_breaks") else ""
        yield f"{Cancel.from_args(fault).describe(backend)}, {place}{broken}"
    elif moment.seam == "rival":
        yield f"{place}, a rival appends {name_of(moment.argument)}"
    else:
        what = fault.get("error", "OSError") if moment.seam == "fail" else moment.seam
        yield f"{what} {place}, {'after' if fault.get('after') else 'before'} it takes effect"


def spans(order: Order, facts: Sequence[Fact], offset: int, offence: str) -> Iterator[Span]:
    """`offence` is the text of the violation, which names the calls to highlight."""
    run = f"run {order.settings.run_id}"
    last = max((f.began if f.ended == NEVER else f.ended for f in facts), default=0)
    yield Span(
        f"{order.op}()", run, offset + min((f.began for f in facts), default=0), offset + last + 1
    )
    for fact in facts:
        start = offset + fact.began
        if fact.seam in _MARKS:
            yield Span(fact.seam, f"{run}: faults", start, start + 1, _MARKS[fact.seam])
        elif fact.seam in ("append", "read", "model", "execute", "emit"):
            lane = {"append": "store", "read": "store", "emit": "sink"}.get(fact.seam, "calls")
            mark = "failure" if fact.failure else None
            mark = "offending" if "(" in str(fact) and str(fact) in offence else mark
            yield Span(str(fact), f"{run}: {lane}", start, offset + min(fact.ended, last) + 1, mark)
