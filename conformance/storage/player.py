"""The player for storage scenarios: a step is one of the spec's operations, or one listed here."""

from collections.abc import Callable

from conformance.engine.scenario import Step
from conformance.storage import steps
from conformance.storage.ledger import Ledger

_STEPS: dict[str, Callable[[Ledger, Step], None]] = {
    "look": steps.look,
    "reopen": steps.reopen,
    "repeat": steps.repeat,
    "retry": steps.retry,
    "scribble": steps.scribble,
    "second": steps.second,
    "cancel": steps.cancel,
}


class StoragePlayer(Ledger):
    name = "storage"

    def perform(self, step: Step) -> None:
        if step.op in _STEPS:
            _STEPS[step.op](self, step)
        else:
            self.send(self.plan([step])[0])

    def finish(self) -> None:
        self.look()
        self.shut()
