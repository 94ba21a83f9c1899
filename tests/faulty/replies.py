"""Agents that go wrong on what a real provider sends: odd text, and streams that mingle or end."""

import json

from tests.correct.plain_recipe import RetryingAgent, StreamingAgent
from tests.faulty import faulty

QUICK = {"profile": "quick"}


@faulty("turns-are-kept", **QUICK)
class TakesHalfAStreamForTheAnswer(StreamingAgent):
    def read_stream(self, request, message):
        return super().read_stream(request, message) or bool(message["content"])


@faulty("turns-are-kept", **QUICK)
class JoinsARetryToWhatItHad(StreamingAgent):
    def read_reply(self, request):
        message = {"role": "assistant", "content": ""}
        while not self.read_stream(request, message):
            message.pop("tool_calls", None)
        return message


@faulty("turns-are-kept", **QUICK)
class DecodesEachChunkAlone(StreamingAgent):
    def decode(self, chunks):
        return "".join(chunk.decode(errors="replace") for chunk in chunks)


@faulty("resume-completes", **QUICK)
class AddsEachPieceToTheNewestCall(StreamingAgent):
    def add_piece(self, calls, piece):
        super().add_piece(calls, piece | {"index": -1})


@faulty("resume-completes", **QUICK)
class LoadsWithSplitlines(RetryingAgent):
    def __init__(self, path):
        super().__init__(path)
        for line in json.dumps(self.state, ensure_ascii=False).splitlines():
            json.loads(line)


@faulty("effect-happens-once", **QUICK)
class RollsBackWhenItsRetriesRunOut(RetryingAgent):
    async def ask_model(self, world):
        for _ in range(3):
            try:
                return await super().ask_model(world)
            except OSError:
                pass
        del self.messages[1:]
        self.save()
        raise ConnectionError("the model is down")
