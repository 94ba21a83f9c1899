"""What the kit's own model, parser and executor say. Each text carries a token of its own."""

from conformance.seams import (
    Action,
    ActionOutcome,
    ActionStatus,
    Answer,
    Json,
    ModelReply,
    ParseFailure,
    ToolCall,
)

PLAIN_TURNS = ("tool", "garbled", "rejected", "env_fault", "blank", "same", "silent")
TURNS = (*PLAIN_TURNS, "awkward", "blank-answer")

_AWKWARD_TEXT = " \x00\ud800\u2028\n" + "long " * 2500
# No machine draws "huge", which is slow. It is past where loops clip text to save tokens.
_PADDING = {"awkward": _AWKWARD_TEXT, "huge": " and on" * 160_000}
_STATUSES = {"rejected": ActionStatus.REJECTED, "env_fault": ActionStatus.ENV_FAULT}


def reply(turn: str, token: str) -> ModelReply:
    """Fenced, so that the model's text and the repaired text differ."""
    text = turn if turn == "same" else f"{turn} {token}{_PADDING.get(turn, '')}"
    return ModelReply(content="" if turn == "silent" else f"```{text}```")


def parse(reply: ModelReply) -> ToolCall | Answer | ParseFailure:
    text = reply.content.strip("`") or "(nothing)"  # a provider would refuse an empty message
    turn, _, token = text.partition(" ")
    if turn in ("answer", "blank-answer"):
        return Answer(raw_output=text, text=f"done {token}" if turn == "answer" else "")
    if turn == "garbled" or turn not in (*TURNS, "huge"):
        return ParseFailure(raw_output=text, error=f"cannot read {token[:20]}")
    arguments: dict[str, Json] = {} if turn == "blank" else {"of": [token[:20]]}
    if turn == "awkward":
        arguments |= {"numbers": [float("nan"), 2**70], "text": _AWKWARD_TEXT[:5]}
    if turn == "huge":
        arguments["text"] = token
    return ToolCall(raw_output=text, tool_name=turn, tool_arguments=arguments)


def execute(action: Action, token: str) -> ActionOutcome:
    tool = action.tool_name
    observation = "" if tool == "blank" else f"<result {token}>{_PADDING.get(tool, '')}"
    return ActionOutcome(status=_STATUSES.get(tool, ActionStatus.OK), observation=observation)
