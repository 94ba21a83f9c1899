"""Checked calls, kill points and power-loss states a second on one job, beside the plain way."""

import time
from contextlib import contextmanager

import anyio
from hypothesis import seed
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, rule, run_state_machine_as_test

import reference_impls
from conformance import Subject, checking, planning
from conformance.engine.exploring import Explorer
from conformance.engine.machines import generating
from conformance.engine.scenario import step
from conformance.storage import client
from conformance.storage.player import StoragePlayer
from conformance.storage.spec import Serials
from conformance.storage.specs.store import StoreSpec

UNFAULTED = ("basics", "values", "paging", "failures", "ids", "aliasing", "machine", "a long log")


@contextmanager
def surveyed(factory, **options):
    target = f"reference_impls:{factory.__name__}"
    job = checking.Job(Subject(factory, seed=1, backends=["asyncio"], **options), target, target)
    with checking.surveyed(job) as (setup, _):
        yield setup


def rate(count, work):
    started = time.perf_counter()
    result = work()
    return count(result) / (time.perf_counter() - started)


def explore(setup, names):
    probes = [probe for probe in planning.probes(setup, "asyncio") if probe.name in names]
    return [Explorer(setup, "asyncio", probe, []).run().tally for probe in probes]


def plain_machine():
    """The same model and arguments, with `anyio.run` for each rule."""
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
                call, anyio.run(spec.perform, self.store, call, client.Loan()), wanted
            )
            checked.append(op)

    run_state_machine_as_test(seed(1)(Plain), settings=generating(100, 30))
    return checked


def kill_points(setup, count, *, new_interpreter):
    """Each is a write, a kill, and a look at what is left."""
    stage = setup.stage("asyncio")
    for _ in range(count):
        if new_interpreter:
            stage.move_elsewhere(setup.target, 1)
        player = StoragePlayer(setup, stage)
        player.perform(step("kill", step("append")))
        player.finish()
        player.close()
    stage.stop()
    return count


def main():
    rate(len, plain_machine)  # neither side should pay for warming Hypothesis up
    with surveyed(reference_impls.memory_store, durability="none") as setup:
        kit = rate(
            lambda t: sum(each.exercised["no-hang"] for each in t),
            lambda: explore(setup, UNFAULTED),
        )
    plain = rate(len, plain_machine)
    print(f"checked calls/s {kit:,.0f}, plain machine {plain:,.0f}: {kit / plain:.1f}x")

    with surveyed(reference_impls.sqlite_store, durability="power") as setup:
        forked = rate(int, lambda: kill_points(setup, 200, new_interpreter=False))
        fresh = rate(int, lambda: kill_points(setup, 15, new_interpreter=True))
        print(f"kill points/s {forked:.0f}, new interpreter {fresh:.1f}: {forked / fresh:.1f}x")
        states = rate(
            lambda t: t[0].points_tried["survives-power-loss"],
            lambda: explore(setup, ["power loss"]),
        )
        print(f"power-loss states/s on SQLite {states:,.0f}")


if __name__ == "__main__":
    main()
