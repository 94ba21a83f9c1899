"""Checked calls, kill points and power-loss states a second, beside the plain way."""

import statistics
import time
from contextlib import contextmanager

import anyio

import reference_impls
from conformance import Subject
from conformance.checking import check as checking
from conformance.checking import planning, scheduling
from conformance.core.history import Tally
from conformance.core.scenario import step
from conformance.protocols.store import StoreSpec
from conformance.sandbox import workers
from conformance.search.searching import Searcher
from conformance.stores import commands
from conformance.stores.client import StoreClient
from conformance.stores.spec import Serials

UNFAULTED = (
    "a long log",
    "values",
    "ids",
    "vary append",
    "basics",
    "failures",
    "paging",
    "aliasing",
)
POWER = ("power loss", "power loss, restarted")


@contextmanager
def prepared(factory, **options):
    target = f"reference_impls:{factory.__name__}"
    job = checking.Job(Subject(factory, seed=1, backends=["asyncio"], **options), target, target)
    with checking.prepared(job) as (setup, _):
        yield setup


def rate(count, *args, **keywords):
    """The median of five."""

    def once():
        started = time.perf_counter()
        return count(*args, **keywords) / (time.perf_counter() - started)

    return statistics.median(once() for _ in range(5))


def explore(setup, names, jobs):
    """In worker processes, as a check does it."""
    searches = {search.name: search for search in planning.searches(setup, "asyncio")}
    searchers = [Searcher(setup, "asyncio", searches[name], []) for name in names]
    total = Tally()
    for _, outcome in scheduling.run_all(setup, searchers, jobs):
        total.add(outcome.tally)
    return total


def plain_machine():
    """The same model and arguments, with `anyio.run` for each rule."""
    # Imported late, as in a check: a process that holds Hypothesis is slower to fork.
    from hypothesis import seed
    from hypothesis import strategies as st
    from hypothesis.stateful import RuleBasedStateMachine, rule, run_state_machine_as_test

    from conformance.search.machine import generating

    spec, checked = StoreSpec(), []
    pools = {name: st.sampled_from(pool) for name, pool in spec.op("append").pools.items()}

    class Plain(RuleBasedStateMachine):
        def __init__(self):
            super().__init__()
            self.store, self.state = reference_impls.MemoryStore(), spec.empty()
            self.serials = Serials()

        @rule(key=st.sampled_from("aab"), **pools)
        def append(self, **args):
            self.check("append", args | {"value": [1]})

        @rule(key=st.sampled_from("aab"))
        def read(self, **args):
            self.check("read", args)

        def check(self, op, args):
            (call,) = spec.resolve(self.state, op, args, self.serials)
            self.state, wanted = spec.apply(self.state, call)
            assert spec.agrees(
                call, anyio.run(spec.perform, self.store, call, commands.LentCaller()), wanted
            )
            checked.append(op)

    run_state_machine_as_test(seed(1)(Plain), settings=generating(100, 30))
    return len(checked)


def kill_points(setup, count, *, new_interpreter):
    """Each is a write, a kill, and a look at what is left."""
    sandbox = setup.sandbox("asyncio")
    for _ in range(count):
        if new_interpreter:
            sandbox.move_elsewhere(setup.target, 1)
        client = StoreClient(setup, sandbox)
        client.perform(step("kill", step("append")))
        client.finish()
        client.close()
    sandbox.stop()
    return count


def checked_calls(setup, jobs, searches=UNFAULTED):
    return explore(setup, searches, jobs).exercised["no-hang"]


def power_loss_states(setup, jobs):
    return explore(setup, POWER, jobs).points_tried["survives-power-loss"]


def main():
    with prepared(reference_impls.sqlite_store, durability="power") as setup:
        forked = rate(kill_points, setup, 100, new_interpreter=False)
        fresh = rate(kill_points, setup, 5, new_interpreter=True)
        print(f"kill points/s {forked:.0f}, new interpreter {fresh:.1f}: {forked / fresh:.1f}x")
        for jobs in (1, workers.default_width()):
            print(
                f"power-loss states/s, {jobs} job(s): {rate(power_loss_states, setup, jobs):,.0f}"
            )

    plain = rate(plain_machine)
    print(f"checked calls/s, plain machine: {plain:,.0f}")
    with prepared(reference_impls.memory_store, durability="none") as setup:
        for jobs in (1, workers.default_width()):
            kit = rate(checked_calls, setup, jobs)
            print(f"checked calls/s, {jobs} job(s): {kit:,.0f}, {kit / plain:.1f}x")
        faulted = rate(checked_calls, setup, 1, ["machine"])
        print(
            f"checked calls/s, the machine with its faults: {faulted:,.0f}, {faulted / plain:.1f}x"
        )


if __name__ == "__main__":
    main()
