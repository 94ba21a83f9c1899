"""The journal's checks as one would write them on the standard `json` module.

The benchmark's baseline. A test shows that it finds each kind of fault on the same line as `audit`.
"""

import json
import sys
from datetime import datetime

LEVELS = {"debug", "info", "warn", "error"}
INTENTS = {"model_request_created", "tool_call_requested"}
INTENT_OF = {
    "model_completed": "model_request_created",
    "tool_call_completed": "tool_call_requested",
    "tool_call_failed": "tool_call_requested",
}
ENDS = {"run_completed", "run_partial_success", "run_failed", "run_cancelled"}
LOOP_TYPES = {"run_started", *INTENTS, *INTENT_OF, *ENDS}


def faults(lines):
    last, run, ids, waiting, ended = 0, None, set(), {}, set()
    for number, line in enumerate(lines, 1):
        try:
            event = json.loads(line)
        except ValueError as error:
            if line.strip():
                yield number, "joined-lines" if "Extra data" in str(error) else "torn-line"
            continue
        try:
            seq, kind, payload = event["seq"], event["type"], event["payload"]
            event_id, run_id = event["id"], event["runId"]
            is_sound = (
                type(seq) is int
                and type(event_id) is type(run_id) is type(kind) is str
                and (payload is None or type(payload) is dict)
                and event_id
                and event["level"] in LEVELS
                and datetime.fromisoformat(event["timestamp"]).tzinfo
            )
        except KeyError, TypeError, ValueError:
            is_sound = False
        if not is_sound:
            yield number, "bad-envelope"
            continue
        run = run or run_id
        if run_id != run:
            yield number, "mixed-run-ids"
        if seq != last + 1:
            yield number, "seq-gap" if seq > last else "seq-repeat"
        last = seq
        if event_id in ids:
            yield number, "repeated-id"
        ids.add(event_id)
        if kind == "run_resumed":
            ended.clear()
        if kind not in LOOP_TYPES:
            continue
        payload = payload or {}
        scope = payload.get("eventScope")
        invocation = scope.get("invocationId") if type(scope) is dict else None
        if ended and (None in ended or invocation in ended):
            yield number, "step-after-end"
        elif kind in INTENTS:
            call = (kind, invocation, payload.get("callId"))
            waiting[call] = waiting.get(call, 0) + 1
        elif kind in INTENT_OF:
            call = (INTENT_OF[kind], invocation, payload.get("callId"))
            count = waiting.pop(call, 0)
            if count > 1:
                waiting[call] = count - 1
            elif not count:
                yield number, "result-without-intent"
        elif kind in ENDS:
            ended.add(invocation)


if __name__ == "__main__":
    with open(sys.argv[1], encoding="utf-8-sig") as file:
        sys.exit(any(list(faults(file))))
