"""Made-up runs in the shape that TauriTavern writes, for `write_journal`."""


def by(invocation, type, **fields):
    return type, {"invocationId": invocation, **fields, "eventScope": {"invocationId": invocation}}


def root(type, **fields):
    return by("inv_root", type, **fields)


def turn(invocation, number):
    return [
        by(invocation, type, round=number) for type in ("model_request_created", "model_completed")
    ]


CANCELLED = [
    ("run_created", {"workspaceId": "desk"}),
    root("agent_invocation_created", parentInvocationId=None, kind="root"),
    root("agent_invocation_started"),
    *turn("inv_root", 1),
    root("tool_call_requested", callId="left", name="files.read"),
    root("tool_call_requested", callId="right", name="files.list"),
    root("tool_call_completed", callId="left", name="files.read"),
    ("run_cancelled", {"message": "Stopped."}),
    root("agent_invocation_cancelled"),
]
RESUMED = [
    *CANCELLED,
    root("run_resumed", checkpointTerminalSeq=9),
    *turn("inv_root", 2),
    by(
        "inv_2",
        "agent_invocation_created",
        parentInvocationId="inv_root",
        kind="handoff",
        profileId="critic",
        taskId="review",
    ),
    root("agent_invocation_transferred"),
    by("inv_2", "agent_invocation_started"),
    *turn("inv_2", 1),
    ("run_completed", None),
    by("inv_2", "agent_invocation_completed"),
]
