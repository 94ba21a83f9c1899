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

TURNS = ("tool", "garbled", "rejected", "env_fault", "blank", "same", "awkward", "blank-answer")

_AWKWARD_TEXT = " \x00\ud800\u2028\n" + "long " * 2500
_STATUSES = {"rejected": ActionStatus.REJECTED, "env_fault": ActionStatus.ENV_FAULT}


def reply(turn: str, token: str) -> ModelReply:
    """Fenced, so that the model's text and the repaired text differ."""
    text = turn if turn == "same" else f"{turn} {token}"
    return ModelReply(content=f"```{text}{_AWKWARD_TEXT * (turn == 'awkward')}```")


def parse(reply: ModelReply) -> ToolCall | Answer | ParseFailure:
    text = reply.content.strip("`")
    turn, _, token = text.partition(" ")
    if turn in ("answer", "blank-answer"):
        return Answer(raw_output=text, text=f"done {token}" if turn == "answer" else "")
    if turn == "garbled" or turn not in TURNS:
        return ParseFailure(raw_output=text, error=f"cannot read {token[:20]}")
    arguments: dict[str, Json] = {} if turn == "blank" else {"of": [token[:20]]}
    if turn == "awkward":
        arguments |= {"numbers": [float("nan"), 2**70], "text": _AWKWARD_TEXT[:5]}
    return ToolCall(raw_output=text, tool_name=turn, tool_arguments=arguments)


def execute(action: Action, token: str) -> ActionOutcome:
    tool = action.tool_name
    observation = (
        "" if tool == "blank" else f"<result {token}>{_AWKWARD_TEXT * (tool == 'awkward')}"
    )
    return ActionOutcome(status=_STATUSES.get(tool, ActionStatus.OK), observation=observation)
