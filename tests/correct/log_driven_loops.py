"""Runtimes that take their next move from the log, and meet a cancel in different ways."""

import asyncio
import hashlib
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass, field, replace

import anyio

from conformance import seams as s

SEAMS = ("model", "parser", "executor", "store", "sink")


@dataclass
class Call:
    seams: s.Definition
    request: s.RunRequest
    log: list = field(default_factory=list)
    failures: int = 0

    @property
    def steps(self):
        return tuple(r.step for r in self.log if isinstance(r, s.StepCompleted))

    def latest(self, kind):
        return next(r for r in reversed(self.log) if isinstance(r, kind))


class ReadsBack:
    """Shields no ordinary write: after a cancel it reads the log to see what landed."""

    def __init__(self, path):
        pass

    async def run(self, definition, request):
        call = Call(definition, request)
        async with self.ending(call):
            await self.start(call)
            return await self.drive(call)

    async def resume(self, definition, request):
        call = Call(definition, request, list(await definition.store.read(request.run_id)))
        if not call.log:
            raise s.UnknownRun(request.run_id)
        self.compare(call, call.log[0].parameters, self.snapshot(call))
        async with self.ending(call):
            return await self.drive(call)

    async def start(self, call):
        first = s.RunStarted(parameters=self.snapshot(call), messages=call.request.messages)
        try:
            await self.write(call, first)
        except s.SeqConflict:
            raise s.RunExists(call.request.run_id) from None

    def snapshot(self, call):
        request = call.request
        parts = {n: seam.parameters() for n in SEAMS if (seam := getattr(call.seams, n))}
        parts["model_binding"] = request.model_binding
        parts["request"] = {
            "max_steps": str(request.max_steps),
            "replay": request.replay.value,
            "messages": self.digest(request.messages),
        }
        return {f"{n}.{key}": value for n, part in parts.items() for key, value in part.items()}

    def digest(self, messages):
        return hashlib.sha1(ascii(messages).encode()).hexdigest()

    def compare(self, call, stored, current):
        pairs = {key: (stored.get(key), current.get(key)) for key in {*stored, *current}}
        if differences := {key: pair for key, pair in pairs.items() if pair[0] != pair[1]}:
            raise s.ParameterMismatch(differences)

    @asynccontextmanager
    async def ending(self, call):
        try:
            yield
        except anyio.get_cancelled_exc_class():
            with anyio.move_on_after(30, shield=True), suppress(Exception):
                await self.end_cancelled(call)
            raise

    async def end_cancelled(self, call):
        call.log = list(await call.seams.store.read(call.request.run_id))
        if call.log and not isinstance(call.log[-1], s.RunFinished):
            await self.write(call, s.RunFinished(stop_reason=s.StopReason.CANCELLED))

    async def write(self, call, record):
        await call.seams.store.append(call.request.run_id, len(call.log) + 1, record)
        call.log.append(record)

    async def drive(self, call):
        while not isinstance(last := call.log[-1], s.RunFinished):
            await self.advance(call, last)
        return self.result(call, last)

    def result(self, call, end):
        return s.RunResult(
            run_id=call.request.run_id,
            stop_reason=end.stop_reason,
            answer=end.answer,
            steps=call.steps,
            event_delivery_failures=call.failures,
        )

    async def advance(self, call, last):
        match last:
            case s.RunStarted() | s.StepCompleted():
                end = await self.decide(call)
                await (self.write(call, end) if end else self.ask(call))
            case s.Intent(kind=s.IntentKind.MODEL_CALL):
                await self.ask(call)
            case s.Intent(replay=s.ReplayPolicy.NEVER):
                outcome = s.ActionOutcome(status=s.ActionStatus.UNKNOWN, observation="Unknown.")
                await self.complete(call, await self.parse(call), outcome)
            case _:
                parsed = await self.parse(call)
                outcome = await self.act(call, parsed) if isinstance(parsed, s.ToolCall) else None
                await self.complete(call, parsed, outcome)

    async def decide(self, call):
        if call.steps and isinstance(parsed := await self.parse(call), s.Answer):
            return s.RunFinished(stop_reason=s.StopReason.FINISHED, answer=parsed.text)
        if len(call.steps) >= call.request.max_steps:
            return s.RunFinished(stop_reason=s.StopReason.BUDGET_EXHAUSTED)
        return None

    async def parse(self, call):
        return call.seams.parser.parse(call.latest(s.ModelCallResult).reply)

    async def intend(self, call, kind, replay):
        index = len(call.steps) + 1
        call_id = f"{kind}-{index}"
        await self.write(
            call, s.Intent(step_index=index, kind=kind, call_id=call_id, replay=replay)
        )
        return call_id

    def history(self, call):
        messages = list(call.request.messages)
        for step in call.steps:
            told = step.observation if step.parse_ok else f"Not understood: {step.parse_error}"
            messages.append(s.Message(role="assistant", content=step.raw_output))
            messages.append(s.Message(role="tool", content=told))
        return tuple(messages)

    async def ask(self, call):
        request = s.ModelRequest(
            run_id=call.request.run_id,
            call_id=await self.intend(call, s.IntentKind.MODEL_CALL, s.ReplayPolicy.SAFE),
            messages=self.history(call),
            model_binding=call.request.model_binding,
        )
        reply = await self.effect(call.seams.model.call, request)
        await self.write(call, s.ModelCallResult(step_index=len(call.steps) + 1, reply=reply))

    async def act(self, call, parsed):
        action = s.Action(
            run_id=call.request.run_id,
            call_id=await self.intend(call, s.IntentKind.ACTION, call.request.replay),
            tool_name=parsed.tool_name,
            tool_arguments=parsed.tool_arguments,
        )
        return await self.effect(call.seams.executor.execute, action)

    async def effect(self, method, argument):
        await anyio.lowlevel.checkpoint()
        return await method(argument)

    def step(self, call, parsed, outcome):
        step = s.StepRecord(index=len(call.steps) + 1, raw_output=parsed.raw_output, parse_ok=True)
        if isinstance(parsed, s.ParseFailure):
            return replace(step, parse_ok=False, parse_error=parsed.error)
        if outcome is None:
            return step
        ok = outcome.status == s.ActionStatus.OK
        return replace(
            step,
            tool_name=parsed.tool_name,
            tool_arguments=parsed.tool_arguments,
            action_status=outcome.status,
            observation=outcome.observation if ok else f"The action ended as {outcome.status}.",
        )

    async def complete(self, call, parsed, outcome):
        step = self.step(call, parsed, outcome)
        await self.write(call, s.StepCompleted(step=step, outcome=outcome))
        if call.seams.sink is not None:
            await self.emit(call, self.event(call, step))

    def event(self, call, step):
        return s.Event(
            kind=s.EventKind.STEP_FINISHED,
            run_id=call.request.run_id,
            model_binding=call.request.model_binding,
            step=step,
        )

    async def emit(self, call, event):
        try:
            await call.seams.sink.emit(event)
        except Exception:
            call.failures += 1


class TaskPerWrite(ReadsBack):
    """Plain asyncio: each write is a shielded task, which a cancel waits for."""

    async def write(self, call, record):
        task = asyncio.create_task(super().write(call, record))
        try:
            await asyncio.shield(task)
        except asyncio.CancelledError:
            while not task.done():
                with suppress(asyncio.CancelledError):
                    await asyncio.wait([task])
            task.cancelled() or task.exception()
            raise


class Queues(ReadsBack):
    """One worker, which the factory keeps alive, makes every write."""

    def __init__(self, path):
        self.jobs = asyncio.Queue()

    async def work(self):
        while True:
            call, record, done = await self.jobs.get()
            try:
                await super().write(call, record)
                done.set_result(None)
            except Exception as error:
                done.set_result(error)

    async def write(self, call, record):
        done = asyncio.get_running_loop().create_future()
        self.jobs.put_nowait((call, record, done))
        try:
            if error := await asyncio.shield(done):
                raise error
        finally:
            with anyio.CancelScope(shield=True):
                await asyncio.shield(done)


@asynccontextmanager
async def queues(path):
    runtime = Queues(path)
    async with asyncio.TaskGroup() as group:
        worker = group.create_task(runtime.work())
        yield runtime
        worker.cancel()


class GivesGrace(ReadsBack):
    """Lets a call or an event in flight finish, within reason, before it raises a cancel."""

    async def effect(self, method, argument):
        await anyio.lowlevel.checkpoint()
        with anyio.fail_after(300, shield=True):
            answer = await method(argument)
        await anyio.lowlevel.checkpoint()
        return answer

    async def emit(self, call, event):
        try:
            with anyio.fail_after(5, shield=True):
                await call.seams.sink.emit(event)
        except Exception:
            call.failures += 1
        await anyio.lowlevel.checkpoint()
