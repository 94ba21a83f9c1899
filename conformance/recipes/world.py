"""The model, tool and observer that a recipe wires into its runtime."""

from collections.abc import Sequence
from dataclasses import dataclass
from string import ascii_lowercase
from typing import TYPE_CHECKING

from conformance.recipes.history import SETTINGS, Order, Token, tokens_in

if TYPE_CHECKING:
    from conformance.recipes.recorder import Recorder

_MOST_TURNS = 30  # a model that is never shown its history would start over for ever


@dataclass(frozen=True)
class Reply:
    """Tool calls to make, or else the answer. Each call is also fit to be its own id."""

    calls: tuple[str, ...] = ()
    answer: str = ""


class World:
    """Whatever the model and the tool return holds a unique token, and the kit looks for tokens in
    the `repr` of what the model and the observer are shown. So show them anything, as it comes.

    The methods may be awaited on any thread's event loop.
    """

    task = "Look it up."
    """The user's message."""

    def __init__(self, order: Order, recorder: Recorder) -> None:
        self._order = order
        self._recorder = recorder

    @property
    def prompt(self) -> str:
        """The system prompt. It may have changed when a run is resumed."""
        return self._setting("prompt")

    @property
    def tool_name(self) -> str:
        """What to call the tool, or its node or step. This too may have changed."""
        return self._setting("tool_name")

    async def model(self, *request: object) -> Reply:
        """The next turn. Pass all that a real model would get: the prompt, and the history."""
        text = repr(request)
        prompts = tuple(prompt for prompt in SETTINGS["prompt"] if prompt in text)
        history = tokens_in(text)
        if self._recorder.count("model") >= _MOST_TURNS:
            raise RuntimeError(f"{_MOST_TURNS} turns and no end: show world.model() the history")
        made = _next_turn(self._order.calls, history)
        await self._recorder.call("model", history, made, prompts)
        if made[0].kind == "answer":
            return Reply(answer=made[0].text)
        return Reply(calls=tuple(call.text for call in made))

    async def tool(self, call: str) -> str:
        """Carry out one of a reply's `calls`, and return the result for the model."""
        calls = [token for token in tokens_in(repr(call)) if token.kind == "call"]
        if len(set(calls)) != 1:
            raise ValueError(f"world.tool() takes one of a reply's `calls`, not {call!r}")
        result = calls[0].result()
        await self._recorder.call("tool", (calls[0],), (result,))
        return result.text

    async def observe(self, event: object) -> None:
        """Show an event to the user interface. One that holds no token is ignored."""
        if shown := tokens_in(repr(event)):
            await self._recorder.call("observer", shown)

    def _setting(self, name: str) -> str:
        self._recorder.note(name)
        return SETTINGS[name][self._order.change == name]


def _next_turn(calls: Sequence[int], history: Sequence[Token]) -> tuple[Token, ...]:
    """Like a real model, this one knows only what it is shown."""
    step = 1 + max((token.step for token in history if token.kind != "answer"), default=0)
    if step > len(calls):
        return (Token("answer", step),)
    branches = ascii_lowercase[: calls[step - 1]] if calls[step - 1] > 1 else [""]
    return tuple(Token("call", step, branch) for branch in branches)
