"""Where each thing that is checked is promised."""

from conformance.storage.spec import Call

_BASE = "documented: BaseCheckpointSaver"
_READ_BACK = f"{_BASE} and its conformance suite (repeated writes: implied by WRITES_IDX_MAP)"
_WHOLE = "implied: a graph resumes from whatever is stored, so half a write is taken for a whole"
_BY_RULE = {
    "values-round-trip": "implied: a resumed graph must see the state that it saved",
    "ids-stay-apart": f"{_BASE}, where thread_id is the primary key",
    "no-aliasing": "implied: nodes go on changing the objects that were saved or loaded",
    "survives-reopen": f"{_BASE}, which persists state across interactions",
    "failed-write-is-atomic": _WHOLE,
    "cancel-is-atomic": "implied: runs get cancelled, and other runs go on using the saver",
    "cancel-passes-through": "implied: asyncio's own contract for a cancel",
    "concurrent-calls-serialize": "implied: tasks, runs and loops over history share one saver",
    "handles-agree": "implied: workers share one database",
    "survives-kill": _WHOLE,
    "survives-full-disk": _WHOLE,
    "survives-power-loss": "implied: by durability='power'",
    "cost-stays-flat": "implied: a graph saves a checkpoint at every step",
    "no-hang": "implied: a graph waits for each call",
    "no-leaks": "implied: a server keeps its saver for many runs",
    "loop-stays-free": f"{_BASE}, whose async methods are there to avoid blocking",
}


def promise(rule: str, call: Call | None) -> str:
    if rule in _BY_RULE:
        return _BY_RULE[rule]
    if call is None or (call.op in ("get_tuple", "list") and not call.paged):
        return _READ_BACK
    if call.op == "list" and call.args["ns"] is None:
        return "implied: what a config leaves out is not filtered on, in all of LangGraph's savers"
    return f"{_BASE}.{call.op}"
