"""`audit` against the same checks on the standard `json` module, each in a process of its own.

python -m tests.benchmarks.audit_speed [EVENTS...]
"""

import json
import os
import subprocess
import sys
import tempfile
import uuid
from pathlib import Path

from tests.auditing import plain_audit

TURN = ("model_request_created", "model_completed", "tool_call_requested", "tool_call_completed")
PLAIN = [sys.executable, plain_audit.__file__]
OURS = [sys.executable, "-m", "conformance", "audit"]


def write_journal(file, events):
    with file.open("w") as lines:
        for n in range(events):
            step, position = divmod(n, 5)
            payload = {
                "eventScope": {"invocationId": f"inv_{step % 3}", "relatedInvocationIds": []},
                "step": step,
                "callId": f"call_{step}_{position // 2}",
                "name": "workspace.read_file",
                "file": f"tool-results/{step:06}.json",
            }
            event = {
                "seq": n + 1,
                "id": f"evt_{uuid.uuid4().hex}",
                "runId": "run_6f1c2a9e",
                "timestamp": f"2026-09-06T12:00:00.{n:09}Z",
                "level": "info",
                "type": (*TURN, "workspace_file_written")[position],
                "payload": payload,
            }
            print(json.dumps(event, separators=(",", ":")), file=lines)


def measure(command, file):
    """CPU seconds and peak memory in MB. Bytecode is cached, as it is once installed."""
    cached = {"PYTHONDONTWRITEBYTECODE": "", "PYTHONPYCACHEPREFIX": str(file.parent / "cache")}
    process = subprocess.Popen([*command, file], stdout=subprocess.DEVNULL, env=os.environ | cached)
    _, status, usage = os.wait4(process.pid, 0)
    assert status == 0, f"{command} found a fault in a clean log"
    return usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1024


def best_of(rounds, file, events):
    write_journal(file, events)
    costs = [(measure(PLAIN, file), measure(OURS, file)) for _ in range(rounds)]
    return [min(each) for each in zip(*costs, strict=True)]


def main(sizes):
    print(f"{'events':>10}{'json':>18}{'audit':>18}{'ratio':>8}{'less start-up':>15}")
    with tempfile.TemporaryDirectory() as folder:
        file = Path(folder, "events.jsonl")
        (plain_start, _), (our_start, _) = best_of(5, file, 1)
        for events in sizes:
            costs = (plain, _), (ours, _) = best_of(5 if events <= 100_000 else 2, file, events)
            shown = "".join(f"{seconds:>9.2f} s{memory:>4.0f} MB" for seconds, memory in costs)
            net = (plain - plain_start) / (ours - our_start)
            print(f"{events:>10,}{shown}{plain / ours:>7.1f}x{net:>14.1f}x")


if __name__ == "__main__":
    main([int(size) for size in sys.argv[1:]] or [100_000, 1_000_000])
