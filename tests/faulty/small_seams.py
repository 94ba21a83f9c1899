"""Models, parsers, executors and sinks."""

import json

import anyio

from conformance.seams import ActionOutcome, ActionStatus, ModelReply, ParseFailure, ToolCall
from reference_impls.simple import CommandParser, EchoExecutor, ScriptedModel
from tests.correct.plain_seams import ACTIONS, REPLIES, REQUESTS, BatchingSink, read_batches
from tests.faulty import faulty


class Model(ScriptedModel):
    def __init__(self, path):
        super().__init__(["hello"])


class Parser(CommandParser):
    def __init__(self, path):
        pass


class Executor(EchoExecutor):
    def __init__(self, path):
        pass


@faulty("cancel-passes-through", samples=REQUESTS)
class RetriesACancelledCall(Model):
    async def call(self, request):
        try:
            return await super().call(request)
        except BaseException:
            return await super().call(request)


@faulty("no-hang", samples=REQUESTS)
class LosesAConnectionToEachCancel(Model):
    def __init__(self, path):
        super().__init__(path)
        self.pool = anyio.Semaphore(4, fast_acquire=True)

    async def call(self, request):
        await self.pool.acquire()
        reply = await super().call(request)
        self.pool.release()
        return reply


@faulty("parameters-are-plain", samples=REQUESTS)
class ReportsANumber(Model):
    def parameters(self):
        return {"temperature": 0.2}


@faulty("snapshot-mismatch", samples=REQUESTS)
class HashesItsPrompt(Model):
    def parameters(self):
        return {"prompt": str(hash("be brief"))}


@faulty("snapshot-mismatch", samples=REQUESTS, variants=[lambda path: LeavesOutItsScript(path)])
class LeavesOutItsScript(Model):
    def parameters(self):
        return {"kind": "scripted"}


@faulty("answers-in-contract", samples=REQUESTS)
class PassesOnANullContent(Model):
    async def call(self, request):
        return ModelReply(content=None)


@faulty("answers-in-contract", samples=REPLIES)
class AssumesAJsonObject(Parser):
    def parse(self, reply):
        try:
            call = json.loads(reply.content)
        except ValueError, RecursionError:
            return ParseFailure(raw_output=reply.content, error="not JSON")
        return ToolCall(
            raw_output=reply.content, tool_name=str(call.get("tool")), tool_arguments={}
        )


@faulty("answers-in-contract", samples=ACTIONS)
class PopsItsArguments(Executor):
    async def execute(self, action):
        text = action.tool_arguments.pop("text", "")
        return ActionOutcome(status=ActionStatus.OK, observation=text)


@faulty("cancel-passes-through", samples=ACTIONS)
class ReportsACancelAsAFault(Executor):
    async def execute(self, action):
        try:
            return await super().execute(action)
        except BaseException as error:
            return ActionOutcome(status=ActionStatus.ENV_FAULT, observation=repr(error))


@faulty("parameters-are-plain")
class ReportsItsPassword(BatchingSink):
    def parameters(self):
        return {"url": "postgresql://app:hunter2@db/progress"}


@faulty("sink-delivers", read_back=read_batches)
class TakesEveryEventForAStep(BatchingSink):
    async def emit(self, event):
        self.batch.append([event.run_id, event.step.index])


@faulty("sink-delivers", read_back=read_batches)
class SortsItsBatchAsText(BatchingSink):
    def close(self):
        self.batch.sort(key=str)
        super().close()
