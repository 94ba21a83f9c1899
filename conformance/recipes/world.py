"""The model, tool and observer that a recipe wires into its runtime."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

from conformance.recipes.tokens import Token
lazy from conformance.recipes.services import one_call

if TYPE_CHECKING:
    from conformance.recipes.endpoint.server import Endpoint
    from conformance.recipes.services import Services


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

    def __init__(self, services: Services, endpoint: Endpoint) -> None:
        self._services = services
        self._endpoint = endpoint

    @property
    def task(self) -> str:
        """The user's message. Each turn has its own."""
        return Token.task(self._services.order.turn).text

    @property
    def prompt(self) -> str:
        """The system prompt. It may have changed when a run is resumed."""
        return self._setting("prompt")

    @property
    def tool_name(self) -> str:
        """What to call the tool, or its node or step. This too may have changed."""
        return self._setting("tool_name")

    @property
    def url(self) -> str:
        """The base URL of the same model behind OpenAI's API, for any model name and key.

        It asks for the function `tool_name`, with the arguments `{"call": CALL}`.
        """
        return f"{self._endpoint.start()}/v1"

    async def model(self, *request: object) -> Reply:
        """The next reply. Pass all that a real model would get: the prompt, and the history."""
        completion = await self._services.model(repr(request))
        return Reply(completion.calls, completion.answer)

    async def tool(self, call: str, key: str | None = None) -> str:
        """Carry out one of the model's calls, and return the result for the model.

        The work is done once for each `key`, in whichever process, and a repeat gets the same
        result. Raises `ValueError` if the key was used for another step.
        """
        return await self._services.tool(one_call(call, "world.tool()"), key)

    async def observe(self, event: object) -> None:
        """Show an event to the user interface. One that completes no token is ignored."""
        await self._services.observe(repr(event))

    def needs_approval(self, call: str) -> bool:
        """Whether a person must agree before this call is made. Every process is told the same."""
        return self._services.order.needs_approval(one_call(call, "world.needs_approval()"))

    async def ask(self, call: str) -> None:
        """Ask a person about a call. Store the run's place before this, and return after it.

        The answer comes to the recipe's `decide`, in a new process.
        """
        self._services.recorder.note_instant("ask", (one_call(call, "world.ask()"),))

    def _setting(self, name: str) -> str:
        self._services.recorder.note(name)
        return self._services.order.setting(name)
