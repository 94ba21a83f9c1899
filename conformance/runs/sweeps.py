"""Short runs with one fault at each point in turn."""

from itertools import product
from typing import Any

from conformance.engine.exploring import Explorer
from conformance.engine.scenario import Step, step
from conformance.faults import cancel
from conformance.runs import script, settings
from conformance.runs.taps import ERRORS

RESUME = step("resume")
RESTART = step("restart")
_TOOL = step("run", script=["tool"])
_LONG = step("run", script=["tool"] * 26, max_steps=50)  # over 100 records and 50 messages
_CALLS_OF = {
    "runtime": ("append", "model", "execute", "emit"),
    "store": ("append",),
    "sink": ("append", "emit"),
    "parser": ("model", "execute"),
}


def play(explorer: Explorer, *scenario: Step) -> bool:
    """Whether the last fault landed. A seam that takes samples gets one, and a short budget."""
    samples = explorer.setup.samples
    if samples:
        sample = explorer.random.choice(samples)
        scenario = tuple(_with_sample(each, sample) for each in scenario)
    faults = sum(each.op not in ("run", "resume", "restart") for each in scenario)
    return explorer.play(*scenario).faults_landed >= faults


def _with_sample(call: Step, sample: Any) -> Step:
    if call.op in ("run", "resume"):
        return call.but(sample=sample, **({"max_steps": 2} if call.op == "run" else {}))
    return Step(call.op, call.args, tuple(_with_sample(inner, sample) for inner in call.inner))


def sweep(
    explorer: Explorer, fault: Step, before: list[Step], after: list[Step], seams: Any = None
) -> None:
    """Put `fault` at every call of each seam. For a seam in place, the host's calls are no test."""
    for seam in seams or _CALLS_OF[explorer.setup.kind]:
        for nth in range(1, 40):
            if not play(explorer, *before, fault.but(seam=seam, nth=nth), *after):
                break


def some(explorer: Explorer, choices: Any) -> list[Any]:
    """A runtime gets all of them. A seam in place gets the first few: the host is not on trial."""
    every = list(choices)
    thorough = explorer.setup.kind == "runtime" and explorer.budget.examples
    return every if thorough or explorer.budget.sweep > 1000 else every[: 1 + len(every) // 8]


def cheap(explorer: Explorer, choices: Any) -> list[Any]:
    """Like `some`, for choices that cost one call each: a runtime gets all in any profile."""
    return list(choices) if explorer.setup.kind == "runtime" else some(explorer, choices)


def basics(explorer: Explorer) -> None:
    scripts = [["tool", "garbled", "rejected"], ["awkward"], [], *([turn] for turn in script.TURNS)]
    scripts += [["same", "same", "same"], ["garbled"] * 4, list(script.TURNS[:-2])]
    for turns in cheap(explorer, scripts):
        play(explorer, step("run", script=turns), RESUME, RESTART, RESUME, step("run"))
    for turns, max_steps in cheap(explorer, product((["tool"], ["garbled", "tool"], []), (1, 2))):
        play(explorer, step("run", script=turns, max_steps=max_steps), RESUME)
    for pace in cheap(explorer, ("slow-store", "instant", "slow-sink", "slow-model")):
        play(explorer, _TOOL.but(pace=pace))
    play(explorer, RESUME, _TOOL.but(sink=False), RESUME, _TOOL.but(key="b"))
    play(explorer, step("run", script=["tool"] * 12, max_steps=50), RESUME)
    if explorer.setup.kind == "runtime":
        for at in range(10, 20, 2):  # round the first event
            play(explorer, step("cancel", _TOOL, at=at), RESUME)
        play(explorer, step("crash", _TOOL, seam="execute"), RESUME)
        play(explorer, step("crash", _LONG, seam="execute", nth=26), RESUME, RESUME)


def crashes(explorer: Explorer) -> None:
    runs = [
        _TOOL,
        _TOOL.but(replay="safe"),
        step("run", script=["garbled", "rejected"], max_steps=2),
    ]
    runs += [step("run", script=["env_fault", "blank", "blank-answer"], replay="safe")]
    runs += [step("run", script=["awkward", "same", "same"])]
    play(explorer, step("crash", _TOOL, seam="emit"), RESUME)
    play(explorer, step("crash", _TOOL.but(sink=False), seam="execute"), RESUME)
    for turn in some(explorer, ("garbled", "rejected", "env_fault", "blank")):
        late = step("run", script=[turn, "tool", "tool"])
        play(explorer, step("crash", late, seam="execute", nth=2), RESUME)
    for run, after in product(some(explorer, runs), cheap(explorer, (True, False))):
        sweep(explorer, step("crash", run, after=after), [], [RESUME, RESUME])


def second_crashes(explorer: Explorer) -> None:
    for replay in ("never", "safe"):
        first = step("crash", _TOOL.but(replay=replay))
        places = [first.but(seam=seam) for seam in ("model", "execute", "emit")]
        places += [first.but(nth=nth) for nth in (2, 4, 9)]
        for crash in some(explorer, places):
            sweep(explorer, step("crash", RESUME, after=True), [crash], [RESUME])


def failures(explorer: Explorer) -> None:
    errors = [("OSError", False), ("OSError", True), ("TimeoutError", True)]
    for error, after in some(explorer, [*errors, ("ConnectionError", False)]):
        failing = step("fail", _TOOL, error=error, after=after)
        sweep(explorer, failing, [], [RESUME], ("append", "read", "model", "parse", "execute"))
    mistakable = ("TimeoutError", "ValueError", "ExceptionGroup")
    for error, seam in product(mistakable, ("model", "parse", "execute")):
        play(explorer, step("fail", _TOOL, error=error, seam=seam), RESUME)
    for seam in some(explorer, ("execute", "emit")):
        crash = step("crash", _TOOL, seam=seam)
        sweep(explorer, step("fail", RESUME), [crash], [RESUME], ("read", "append"))


def sink_failures(explorer: Explorer) -> None:
    run = step("run", script=["tool", "garbled"])
    failing = run.but(sink_fails=[1, 3])
    play(explorer, failing, RESUME, run.but(key="b"), failing.but(key="c"))
    for fails in some(explorer, ([1], [2], [3], [1, 2, 3])):
        play(explorer, run.but(sink_fails=fails), RESTART, RESUME)
        play(explorer, run.but(sink_fails=fails, pace="instant", max_steps=2))
        for fault in ("crash", "fail"):
            stopped = step(fault, failing, seam="model", nth=2)
            play(explorer, stopped, RESUME.but(sink_fails=fails), RESUME)
    for replay in some(explorer, ("never", "safe")):  # the step that a resume settles
        crash = step("crash", run.but(replay=replay), seam="execute")
        play(explorer, crash, RESUME.but(sink_fails=[1]))
    for error in cheap(explorer, ERRORS):
        play(explorer, failing.but(error=error))
    play(explorer, step("run", script=["tool"] * 12, max_steps=50, sink_fails=list(range(1, 13))))


def cancels(explorer: Explorer, style: dict[str, str]) -> None:
    hosted = explorer.setup.kind != "runtime"
    crash = step("crash", _TOOL.but(replay="safe"), seam="execute")
    shapes: list[tuple[list[Step], Step, dict[str, Any]]] = [
        ([], _TOOL, {}),
        ([crash], RESUME, {}),
        ([], step("run", sink_fails=[1]), {"store_breaks": True}),
        ([step("run")], RESUME, {}),
    ]
    if style == {"how": "task", "when": "start"}:
        shapes += [([], step("run"), {"again_after": ticks}) for ticks in (1, 3)]
    if style == {"how": "task", "when": "tick"}:  # these reach a write in a task of its own
        shapes += [([], step("run"), {"write_lags": ticks}) for ticks in (2, 4)]
    if style.get("when", "start") == "start":
        unsettled = step("crash", _TOOL.but(max_steps=1), seam="execute")
        shapes += [
            ([unsettled], RESUME, {}),
            ([], step("run", script=["garbled"], max_steps=1), {}),
        ]
        if not hosted:  # the plainest sweep, made harder at no cost
            shapes[0] = ([], _TOOL, {"call_hangs": True})
    for before, call, more in some(explorer, shapes):
        call = call.but(pace="sparse") if hosted else call  # so most awaits are the seam's own
        for point in cancel.points(style, 45 if hosted else 150):
            if not play(explorer, *before, Step("cancel", point | more, (call,)), RESUME):
                break


def snapshots(explorer: Explorer) -> None:
    starts = [[_TOOL], [step("crash", _TOOL, seam="execute")], [step("fail", _TOOL, seam="model")]]
    starts += [[step("crash", _TOOL, after=True)], [step("cancel", _TOOL, at=7), RESTART]]
    for start in some(explorer, starts):
        changed = [RESUME.but(change=change) for change in cheap(explorer, settings.CHANGES)]
        play(explorer, *start, *changed, RESUME)
    if explorer.setup.kind == "runtime" and explorer.budget.examples:
        explorer.play(*starts[1], step("elsewhere"), RESUME)


def rivals(explorer: Explorer) -> None:
    crash = step("crash", _TOOL, seam="execute")
    for same in some(explorer, (True, False)):
        sweep(explorer, step("rival", _TOOL, same=same), [], [])
        sweep(explorer, step("rival", RESUME, same=same), [crash], [], ("append",))
    for stop in (crash, step("crash", _TOOL, after=True)):
        play(explorer, stop, step("run"), RESUME)


def concurrency(explorer: Explorer) -> None:
    one = step("run", script=["tool", "rejected"])
    other = step("run", key="b", script=["garbled"], replay="safe")
    for pace in some(explorer, ("ticks", "uneven", "slow-model", "slow-sink", "slow-store")):
        first = one.but(pace=pace)
        play(explorer, step("together", first, other), RESUME)
        play(
            explorer, step("together", first.but(sink_fails=[1, 2]), other.but(script=["tool"] * 3))
        )
        play(
            explorer,
            step("together", first, other.but(sink_fails=[1]), one.but(key="c", max_steps=1)),
        )
    if explorer.setup.kind == "runtime":
        crashed = [step("crash", run, seam="execute") for run in (one, other.but(script=["tool"]))]
        play(explorer, *crashed, step("together", RESUME.but(sink_fails=[1]), RESUME.but(key="b")))
    for at in some(explorer, range(5, 30, 3)):
        play(
            explorer,
            step(
                "together", step("cancel", one, at=at, how="task"), other.but(script=["tool"] * 2)
            ),
        )
        play(
            explorer,
            step("together", step("fail", one, nth=at // 3), other.but(script=["tool"] * 2)),
        )


def kills(explorer: Explorer) -> None:
    """Real ones: whatever the process remembered is gone, and nothing unwinds."""
    for replay, after in some(explorer, (("never", True), ("safe", False))):
        sweep(explorer, step("kill", _TOOL.but(replay=replay), after=after), [], [RESUME])


def wear(explorer: Explorer) -> None:
    """A slot or a lock that each interrupted run loses shows only when none is left."""
    awaits = range(2, 24, 3)
    cancels = [
        step("cancel", _TOOL.but(key=f"{style.get('how', 'r')}{at}-"), **style, at=at)
        for style in cancel.means(explorer.backend)
        for at in awaits
    ]
    failures = [step("fail", _TOOL.but(key=seam), seam=seam) for seam in _CALLS_OF["runtime"][:3]]
    for faults in (cancels, [*failures, _TOOL.but(sink_fails=[1])]):
        times = explorer.budget.wear // len(faults)
        explorer.play(step("repeat", *faults, times=times), _TOOL.but(key="last"))


def leaks(explorer: Explorer) -> None:
    failing = _TOOL.but(sink_fails=[1])
    play(explorer, step("leaks", failing, RESUME, step("fail", _TOOL.but(key="b"), seam="model")))
    for how in ("task", "scope") if explorer.backend == "asyncio" else ("scope",):
        cancels = [
            step("cancel", _TOOL.but(key=f"r{at}-"), at=at, how=how) for at in range(2, 24, 3)
        ]
        play(explorer, step("leaks", *cancels[::2]))
        play(explorer, step("leaks", *cancels[1::2], RESTART))


def blocking(explorer: Explorer) -> None:
    play(explorer, step("unblocked", _TOOL, RESUME))
    play(explorer, step("unblocked", _TOOL.but(sink_fails=[1])))
