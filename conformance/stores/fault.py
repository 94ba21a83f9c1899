"""The one shape that every fault in a store has.

To add a fault, put a subclass in a new file in `faults/`. It is found there, and every protocol
then gets it: in sweeps, in the machine, in shrinking and in replay files.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable
from typing import Any, ClassVar

from conformance.core.scenario import Scenario, Step
from conformance.running.setup import Setup
from conformance.search.searching import Search
lazy from conformance.search.machine import Steps
lazy from conformance.stores.client import StoreClient
lazy from conformance.stores.history import Struck
lazy from conformance.stores.narration import StoreNarrator
lazy from conformance.stores.strategies import Calls


class Fault(ABC):
    """A disturbance of a store. It knows no protocol, and keeps no state."""

    name: ClassVar[str]  # the `op` of its steps, as replay files hold it
    rule: ClassVar[str]  # what a wrong answer after it is blamed on
    mark: ClassVar[str | None] = None  # in a picture: "cancel", "crash" or "failure"
    fails_calls: ClassVar[bool] = False  # a call that it strikes has the right to raise
    ends_scenario: ClassVar[bool] = False  # no step can follow it
    rehearsal: ClassVar[str | None] = None  # the `op` of a step that lists where it can land

    @abstractmethod
    def run(self, step: Step, client: StoreClient) -> None:
        """Perform the step and any inner ones, and record a `Struck` if the fault landed."""

    @abstractmethod
    def strategy(self, setup: Setup, calls: Calls) -> Steps:
        """The steps that a machine may draw."""

    def sweeps(self, setup: Setup) -> Iterable[Search]:
        """Searches that put the fault at every point in turn."""
        return ()

    def describe(self, struck: Struck, narrator: StoreNarrator) -> str | None:
        """The fault in a report: a line of its own, or a remark on the call that it struck."""
        return None

    def unavailable(self, setup: Setup) -> str | None:
        """Why it cannot be put into this subject. A rule with no fault left is skipped."""
        return None

    def simpler(self, step: Step, setup: Setup) -> Iterable[Scenario]:
        """What the shrinker should try in its place, besides the inner steps alone."""
        return ()

    def at_other_points(self, step: Step, rehearse: Callable[[], list[Any]]) -> Iterable[Step]:
        """For a replay that passes: an edit to the subject may only have moved the fault."""
        return ()

    def rehearse(self, step: Step, client: StoreClient) -> list[Any]:
        """Perform the inner step undisturbed, and return the points at which the fault can land."""
        return []
