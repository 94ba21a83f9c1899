"""The scripted model, the tool and the observer, whether they are called directly or over HTTP."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from string import ascii_lowercase

from conformance.recipes import wording
from conformance.recipes.history import SETTINGS, Fact, Order, Request
from conformance.recipes.recorder import PlannedFailure, Recorder
from conformance.recipes.shared_state import SharedState
from conformance.recipes.tokens import STEPS_IN_A_TURN, Joiner, Token, tokens_in

_MOST_REPLIES = 30  # a model that is never shown its history would start over for ever
_NOTICE = re.compile("unknown|interrupt|abort|cancel|crash|may have|may or", re.IGNORECASE)


@dataclass(frozen=True)
class Completion:
    """The model's reply: its calls, or else its answer."""

    tokens: tuple[Token, ...]
    fails: bool = False  # the scenario has it go wrong on its way to the client
    ending: str = ""  # of an answer

    @property
    def calls(self) -> tuple[str, ...]:
        return tuple(token.text for token in self.tokens if token.kind == "call")

    @property
    def answer(self) -> str:
        return "" if self.calls else self.tokens[0].text + self.ending


class Services:
    def __init__(self, order: Order, recorder: Recorder, state: SharedState) -> None:
        self.order = order
        self.recorder = recorder
        self.state = state
        self._joiner = Joiner(order.known)
        self._ending = wording.ODD_TEXT if order.args.get("odd_text") else ""

    async def model(
        self,
        text: str,
        request: Request | None = None,
        caller_left: Callable[[], bool] = lambda: False,
    ) -> Completion:
        """Only a request over HTTP has a structure that can be read, and only it can fail."""
        history = tokens_in(text)
        prompts = tuple(prompt for prompt in SETTINGS["prompt"] if prompt in text)
        request = request or Request(closed=_seemingly_closed(text, history))
        request = replace(
            request,
            prompts=prompts,
            with_odd_text=wording.with_odd_text(text),
            scrap=wording.scrap_in(text),
        )
        made = _next_reply(self.order.scripts, history)
        with self.recorder.lock:
            if self.recorder.count("model") >= _MOST_REPLIES:
                whom = "the model" if request.over_http else "world.model()"
                raise ValueError(f"{_MOST_REPLIES} turns and no end: show {whom} the history")
            fails = request.over_http and self.recorder.fails_next("model")
            fact = self.recorder.note("model", history, request=request)
            self._joiner.expect(made)
        try:
            await self.recorder.serve(fact, made, fails=fails, caller_left=caller_left)
        except PlannedFailure:
            return Completion(made, fails=True)
        return Completion(made, ending=self._ending)

    async def tool(self, call: Token, key: object) -> str:
        result = fresh = call.result()
        with self.recorder.lock:
            fails = self.recorder.fails_next("tool")  # before any work, so a retry does no harm
            if key is not None and not fails:
                [result] = tokens_in(self.state.setdefault(f"key {key}", fresh.text))
            if result.place != call.place:
                raise ValueError(f"the key {key!r} gave {result}, so it cannot be used for {call}")
            fact = self.recorder.note("tool", (call,), worked=result == fresh and not fails)
            self._joiner.expect([result])
        await self.recorder.serve(fact, (result,), fails=fails)
        return result.text + self._ending

    async def observe(self, event: str) -> None:
        with self.recorder.lock:
            fails = self.recorder.fails_next("observer")
            fact = self.note_event(event)
        if fact:
            await self.recorder.serve(fact, fails=fails)

    def note_event(self, event: str) -> Fact | None:
        shown = self._joiner.tokens_ending_in(event)
        return self.recorder.note("observer", shown) if shown else None


def one_call(given: object, taker: str) -> Token:
    calls = {token for token in tokens_in(repr(given)) if token.kind == "call"}
    if len(calls) != 1:
        raise ValueError(f"{taker} takes one of the model's calls, not {given!r:.200}")
    return calls.pop()


def _next_reply(scripts: Sequence[Sequence[int]], history: Sequence[Token]) -> tuple[Token, ...]:
    """Like a real model, this one knows only what it is shown, and works on the latest task."""
    tasks = [token.turn for token in history if token.kind == "task"]
    turn = min(max(tasks, default=len(scripts)), len(scripts))
    steps = [token.step for token in history if token.turn == turn and token.kind != "answer"]
    step = 1 + max(steps, default=Token.task(turn).step)
    widths = scripts[turn - 1][step % STEPS_IN_A_TURN - 1 :]
    if not widths:
        return (Token("answer", step),)
    branches = ascii_lowercase[: widths[0]] if widths[0] > 1 else [""]
    return tuple(Token("call", step, branch) for branch in branches)


def _seemingly_closed(text: str, history: Sequence[Token]) -> tuple[Token, ...]:
    """A `repr` has no set form. A notice in a result's place shows by its words, or by naming the
    call again, as often as a real result does."""
    calls = [token for token in history if token.kind == "call"]
    settled = {token.place for token in history if token.kind == "result"}
    enough = max([2, *(calls.count(call) for call in calls if call.place in settled)])
    return tuple(call for call in calls if _NOTICE.search(text) or calls.count(call) >= enough)
