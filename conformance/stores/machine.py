"""The Hypothesis machine for a store. Calls and faults are its rules.

Its invariant, which it inherits, is that the history so far breaks no rule of the kit's.
"""

from typing import Any

from hypothesis import strategies as st
from hypothesis.stateful import rule

from conformance.core.scenario import Step, step
from conformance.core.tracebacks import Raised
from conformance.running.setup import Setup
from conformance.search.machine import Machine, fault_rule
from conformance.stores import pools
from conformance.stores.client import StoreClient
from conformance.stores.faults import faults
from conformance.stores.plans import writes
from conformance.stores.steps import OwnMethodCalled
from conformance.stores.strategies import Calls, related_ids, values_to_store
from conformance.stores.sweeps import LOOK


def store_machine(setup: Setup) -> type[Machine]:
    calls = Calls.of(setup.spec)
    storing = st.sampled_from([step(op.name) for op in writes(setup.spec) if op.takes_value])
    listed_values = st.sampled_from([*pools.ORDINARY, *pools.AWKWARD, pools.UNSTORABLE])

    class StoreMachine(Machine):
        @rule(writes=st.lists(calls.write, min_size=1, max_size=4))
        def write(self, writes: list[Step]) -> None:
            self.perform(StoreClient, *writes)

        @rule(reads=st.lists(calls.read, min_size=1, max_size=4))
        def read(self, reads: list[Step]) -> None:
            self.perform(StoreClient, *reads)

        @rule(write=calls.write)
        def write_and_read_everything(self, write: Step) -> None:
            self.perform(StoreClient, write, LOOK)

        @rule(write=calls.write, read=calls.read, times=st.sampled_from([3, 6, 11]))
        def write_and_read_repeatedly(self, write: Step, read: Step, times: int) -> None:
            self.perform(StoreClient, step("repeat", write, read, times=times))

        @rule(write=storing, value=listed_values | values_to_store())
        def store_a_value(self, write: Step, value: Any) -> None:
            self.perform(StoreClient, write.but(value=value))

        @rule(write=calls.plain_write, ids=related_ids())
        def write_under_related_ids(self, write: Step, ids: tuple[str, ...]) -> None:
            self.perform(StoreClient, *(write.but(key=key) for key in ids))

        @rule(which=st.integers(0, 3))
        def send_a_write_again(self, which: int) -> None:
            self.perform(StoreClient, step("retry", which=which))

        def call(self, method: str, /, *args: Any) -> Any:
            """For your own rules: call a method of the subject's that changes no stored data.

            Returns a plain copy of its answer, or `None` if this example is already over. If the
            method raises, the test fails.
            """
            history = self.client(StoreClient).history
            before = len(history)
            self.perform(StoreClient, step("own_method", name=method, args=args))
            outcomes = [e.outcome for e in history[before:] if isinstance(e, OwnMethodCalled)]
            if outcomes and isinstance(outcomes[0], Raised):
                raise AssertionError(f"{method}() raised\n{outcomes[0].traceback}")
            return outcomes[0] if outcomes else None

    for fault in faults().values():
        if not fault.unavailable(setup) and not (steps := fault.strategy(setup, calls)).is_empty:
            setattr(StoreMachine, fault.name, fault_rule(fault.name, StoreClient, steps))
    return StoreMachine
