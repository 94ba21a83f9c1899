"""The reference loop as a recipe: the control, which keeps every rule."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from conformance import seams
from reference_impls.loop import Loop
from reference_impls.simple import CommandParser
from reference_impls.stores import FileStore

if TYPE_CHECKING:
    from conformance.recipes import World


@dataclass
class WorldSeams:
    """The world as a model, an executor and a sink. A turn's calls make one action."""

    world: World

    def parameters(self) -> Mapping[str, str]:
        return {"tool": self.world.tool_name}

    async def call(self, request: seams.ModelRequest) -> seams.ModelReply:
        reply = await self.world.model(request.messages)
        command = " ".join([f"/{self.world.tool_name}", *reply.calls])
        return seams.ModelReply(content=reply.answer or command)

    async def execute(self, action: seams.Action) -> seams.ActionOutcome:
        results = [await self.world.tool(c) for c in str(action.tool_arguments["text"]).split()]
        return seams.ActionOutcome(status=seams.ActionStatus.OK, observation=" ".join(results))

    async def emit(self, event: seams.Event) -> None:
        await self.world.observe(event)


@dataclass
class Recipe:
    path: Path
    replay: seams.ReplayPolicy = seams.ReplayPolicy.NEVER

    async def start(self, world: World) -> seams.RunResult:
        return await Loop().run(self._definition(world), self._request(world))

    async def resume(self, world: World) -> seams.RunResult:
        return await Loop().resume(self._definition(world), self._request(world))

    def _definition(self, world: World) -> seams.Definition:
        wired, store = WorldSeams(world), FileStore(self.path)
        return seams.Definition(
            model=wired, parser=CommandParser(), executor=wired, store=store, sink=wired
        )

    def _request(self, world: World) -> seams.RunRequest:
        system = seams.Message(role="system", content=world.prompt)
        user = seams.Message(role="user", content=world.task)
        return seams.RunRequest(run_id="run", messages=(system, user), replay=self.replay)
