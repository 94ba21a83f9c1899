"""The one shape that every fault in a run has.

To add a fault, put a subclass in a new file in `faults/`. It is found there, and is then in the
sweeps, the machine, shrinking and replay files. Its step has one inner step, `run` or `resume`.
"""

from collections.abc import Callable, Coroutine, Iterable
from typing import Any, ClassVar

lazy from hypothesis import strategies as st

from conformance.core.scenario import Scenario, Step
from conformance.injection.cancel import Cancelled
from conformance.running.setup import Setup
from conformance.runtimes.history import Fact, Order
from conformance.search.searching import Search
lazy from conformance.runtimes.recorder import Caller
lazy from conformance.search.machine import Steps

type Call = Callable[[], Coroutine[Any, Any, Any]]

SEAMS = ("append", "append", "model", "execute")  # for a machine to draw, as are the points
POINTS: dict[str, Any] = {"nth": (1, 1, 2, 2, 3, 4, 5, 6, 8), "after": (False, True)}


class Fault:
    """A disturbance of one call of a runtime. It keeps no state, and this class does nothing.

    When it lands it calls `caller.mark(name)`, which puts that moment in the history.
    """

    name: ClassVar[str] = ""  # the `op` of its steps, as replay files hold it
    mark: ClassVar[str] = "failure"  # in a picture; after a "crash" the runtime is started anew
    kills: ClassVar[bool] = False  # the process really dies

    # These run in the subject's process.

    async def call(self, caller: Caller, call: Call) -> Cancelled | None:
        """Make the call of the runtime, and let nothing that it raises out."""
        await caller.recorder.guest.attempt(call())
        return None

    async def delay(self, caller: Caller, fact: Fact) -> None:
        """Runs in each async call of a seam, before that takes effect."""

    def strike(self, caller: Caller, fact: Fact, *, after: bool) -> None:
        """Runs just before each call of a seam takes effect, and again just `after`."""

    # These run in the kit's.

    def describe(self, order: Order, moment: Fact, place: str, backend: str) -> str:
        """A remark on the call, in a report. `place` says which seam call was under way."""
        return f"{self.name} {place}, {order.side} it takes effect"

    def strategy(self, setup: Setup, calls: Steps) -> Steps:
        """The steps that a machine may draw."""
        return st.nothing()

    def sweeps(self, setup: Setup, backend: str) -> Iterable[Search]:
        """Searches that put the fault at every point in turn."""
        return ()

    def simpler(self, step: Step, setup: Setup) -> Iterable[Scenario]:
        """What the shrinker should try in its place, besides the inner step alone."""
        return ()
