"""A loop that derives each move from the whole log, and shields its writes."""

import hashlib
from dataclasses import dataclass, field

import anyio

from conformance import seams as s
from reference_impls.shielding import uninterrupted


@dataclass
class Run:
    definition: s.Definition
    request: s.RunRequest
    log: list = field(default_factory=list)
    wrote: bool = False
    failures: int = 0

    def records(self, kind):
        return [record for record in self.log if isinstance(record, kind)]

    @property
    def steps(self):
        return [record.step for record in self.records(s.StepCompleted)]


class PlainLoop:
    def __init__(self, path=None):
        pass

    async def run(self, definition, request):
        run = Run(definition, request)
        if await self.load(run):
            raise s.RunExists(request.run_id)
        return await self.guarded(run)

    async def resume(self, definition, request):
        run = Run(definition, request)
        run.log = await self.load(run)
        if not run.log:
            raise s.UnknownRun(request.run_id)
        self.compare(run)
        await self.catch_up(run)
        return await self.guarded(run)

    async def load(self, run):
        return list(await run.definition.store.read(run.request.run_id))

    async def catch_up(self, run):
        pass

    def snapshot(self, run):
        request = run.request
        found = {f"model_binding.{key}": value for key, value in request.model_binding.items()}
        for name in ("model", "parser", "executor", "store", "sink"):
            if (seam := getattr(run.definition, name)) is not None:
                found |= {f"{name}.{key}": value for key, value in seam.parameters().items()}
        return found | {
            "request.max_steps": str(request.max_steps),
            "request.replay": request.replay.name,
            "request.messages": self.digest(request.messages),
        }

    def digest(self, messages):
        return hashlib.md5(ascii(messages).encode()).hexdigest()

    def differences(self, old, new):
        return {k: (old.get(k), new.get(k)) for k in old | new if old.get(k) != new.get(k)}

    def compare(self, run):
        if differences := self.differences(dict(run.log[0].parameters), self.snapshot(run)):
            raise s.ParameterMismatch(differences)

    async def guarded(self, run):
        try:
            while not run.records(s.RunFinished):
                await self.advance(run)
        except anyio.get_cancelled_exc_class():
            await self.on_cancel(run)
            raise
        return self.result(run)

    async def on_cancel(self, run):
        if run.wrote and not run.records(s.RunFinished):
            try:  # noqa: SIM105
                await self.write(run, s.RunFinished(stop_reason=s.StopReason.CANCELLED))
            except Exception:
                pass

    def result(self, run):
        end = run.records(s.RunFinished)[0]
        return s.RunResult(
            run_id=run.request.run_id,
            stop_reason=end.stop_reason,
            answer=end.answer,
            steps=tuple(run.steps),
            event_delivery_failures=self.failures(run),
        )

    def failures(self, run):
        return run.failures

    async def write(self, run, record):
        await uninterrupted(self.append, run, record)

    async def append(self, run, record):
        await run.definition.store.append(run.request.run_id, self.next_seq(run), record)
        run.log.append(record)
        run.wrote = True

    def next_seq(self, run):
        return len(run.log) + 1

    def next_index(self, run):
        return len(run.steps) + 1

    async def advance(self, run):
        if not run.log:
            start = s.RunStarted(parameters=self.snapshot(run), messages=run.request.messages)
            return await self.write(run, start)
        replies = run.records(s.ModelCallResult)
        parsed = run.definition.parser.parse(replies[-1].reply) if replies else None
        if len(replies) > len(run.steps):
            return await self.complete(run, await self.settle(run, parsed))
        if isinstance(parsed, s.Answer):
            end = s.RunFinished(stop_reason=s.StopReason.FINISHED, answer=parsed.text)
            return await self.write(run, end)
        if self.out_of_budget(run):
            return await self.write(run, s.RunFinished(stop_reason=s.StopReason.BUDGET_EXHAUSTED))
        call_id = await self.intend(run, s.IntentKind.MODEL_CALL, s.ReplayPolicy.SAFE)
        reply = await self.ask(run, call_id)
        return await self.write(
            run, s.ModelCallResult(step_index=self.next_index(run), reply=reply)
        )

    def out_of_budget(self, run):
        return len(run.steps) >= run.request.max_steps

    def call_id(self, run, kind):
        return f"{run.request.run_id}/{self.next_index(run)}/{kind}"

    async def intend(self, run, kind, replay):
        call_id, index = self.call_id(run, kind), self.next_index(run)
        await self.write(run, s.Intent(step_index=index, kind=kind, call_id=call_id, replay=replay))
        return call_id

    async def ask(self, run, call_id):
        request = s.ModelRequest(
            run_id=run.request.run_id,
            call_id=call_id,
            messages=tuple(self.history(run)),
            model_binding=run.request.model_binding,
        )
        return await run.definition.model.call(request)

    def history(self, run):
        yield from run.request.messages
        for done in run.records(s.StepCompleted):
            yield s.Message(role="assistant", content=done.step.raw_output)
            yield s.Message(role="tool", content=f"[{self.feedback(done)}]")

    def feedback(self, done):
        return done.step.parse_error or done.step.observation

    async def settle(self, run, parsed):
        fields = {"index": self.next_index(run), "raw_output": parsed.raw_output, "parse_ok": True}
        outcome = None
        if isinstance(parsed, s.ParseFailure):
            fields |= {"parse_ok": False, "parse_error": parsed.error}
        elif isinstance(parsed, s.ToolCall):
            outcome = await self.act(run, parsed) if self.may_act(run) else None
            status = outcome.status if outcome else s.ActionStatus.UNKNOWN
            fields |= {
                "tool_name": parsed.tool_name,
                "tool_arguments": parsed.tool_arguments,
                "action_status": status,
                "observation": outcome.observation if status == "ok" else f"action {status}",
            }
        return s.StepCompleted(step=s.StepRecord(**fields), outcome=outcome)

    def may_act(self, run):
        return getattr(run.log[-1], "replay", None) != s.ReplayPolicy.NEVER

    async def act(self, run, call):
        call_id = await self.intend(run, s.IntentKind.ACTION, run.request.replay)
        return await self.execute(run, call, call_id)

    async def execute(self, run, call, call_id):
        action = s.Action(
            run_id=run.request.run_id,
            call_id=call_id,
            tool_name=call.tool_name,
            tool_arguments=call.tool_arguments,
        )
        return await run.definition.executor.execute(action)

    async def complete(self, run, done):
        await self.write(run, done)
        await self.emit(run, done.step)

    async def emit(self, run, step):
        try:
            await self.deliver(run, step)
        except Exception as error:
            self.count(run, error)

    async def deliver(self, run, step):
        if run.definition.sink is not None:
            event = s.Event(
                kind=s.EventKind.STEP_FINISHED,
                run_id=run.request.run_id,
                model_binding=run.request.model_binding,
                step=step,
            )
            await run.definition.sink.emit(event)

    def count(self, run, error):
        run.failures += 1


class TaskGroupLoop(PlainLoop):
    """Makes every move in a child task."""

    async def advance(self, run):
        errors = []

        async def move():
            try:
                await PlainLoop.advance(self, run)
            except anyio.get_cancelled_exc_class():
                raise
            except BaseException as error:
                errors.append(error)

        async with anyio.create_task_group() as group:
            group.start_soon(move)
        await anyio.lowlevel.checkpoint_if_cancelled()
        if errors:
            raise errors[0]


class PatientLoop(PlainLoop):
    """Sleeps between moves, hashes in a thread, and puts a deadline on the model."""

    async def ask(self, run, call_id):
        await anyio.sleep(0.002)
        await anyio.to_thread.run_sync(self.digest, run.request.messages)
        with anyio.fail_after(30):
            return await super().ask(run, call_id)
