"""Short runs with one fault at each point in turn."""

from itertools import product
from typing import Any

from conformance.core.scenario import Step, step
from conformance.injection import cancel
from conformance.runtimes import script, settings
from conformance.runtimes.recorder import ERRORS
from conformance.search.searching import Searcher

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


def play(searcher: Searcher, *scenario: Step) -> bool:
    """Whether the last fault landed. A seam that takes samples gets one, and a short budget."""
    samples = searcher.setup.samples
    if samples:
        sample = searcher.random.choice(samples)
        scenario = tuple(_with_sample(each, sample) for each in scenario)
    faults = sum(each.op not in ("run", "resume", "restart") for each in scenario)
    return searcher.play(*scenario).faults_landed >= faults


def _with_sample(call: Step, sample: Any) -> Step:
    if call.op in ("run", "resume"):
        return call.but(sample=sample, **({"max_steps": 2} if call.op == "run" else {}))
    return Step(call.op, call.args, tuple(_with_sample(inner, sample) for inner in call.inner))


def sweep(
    searcher: Searcher, fault: Step, before: list[Step], after: list[Step], seams: Any = None
) -> None:
    """Put `fault` at every call of each seam. For a seam in place, the host's calls are no test."""
    for seam in seams or _CALLS_OF[searcher.setup.kind]:
        for nth in range(1, 40):
            if not play(searcher, *before, fault.but(seam=seam, nth=nth), *after):
                break


def some(searcher: Searcher, choices: Any) -> list[Any]:
    """A runtime gets all of them. A seam in place gets the first few: the host is not on trial."""
    every = list(choices)
    thorough = searcher.setup.kind == "runtime" and searcher.budget.thorough
    return every if thorough or searcher.budget.sweep > 1000 else every[: 1 + len(every) // 8]


def cheap(searcher: Searcher, choices: Any) -> list[Any]:
    """Like `some`, for choices that cost one call each: a runtime gets all in any profile."""
    return list(choices) if searcher.setup.kind == "runtime" else some(searcher, choices)


def basics(searcher: Searcher) -> None:
    scripts = [["tool", "garbled", "rejected"], ["awkward"], [], *([turn] for turn in script.TURNS)]
    scripts += [["same", "same", "same"], ["garbled"] * 4, list(script.TURNS[:-2])]
    for turns in cheap(searcher, scripts):
        play(searcher, step("run", script=turns), RESUME, RESTART, RESUME, step("run"))
    for turns, max_steps in cheap(searcher, product((["tool"], ["garbled", "tool"], []), (1, 2))):
        play(searcher, step("run", script=turns, max_steps=max_steps), RESUME)
    for pace in cheap(searcher, ("slow-store", "instant", "slow-sink", "slow-model")):
        play(searcher, _TOOL.but(pace=pace))
    play(searcher, RESUME, _TOOL.but(sink=False), RESUME, _TOOL.but(key="b"))
    play(searcher, step("run", script=["tool"] * 12, max_steps=50), RESUME)
    if searcher.setup.kind == "runtime":
        for at in range(10, 20, 2):  # round the first event
            play(searcher, step("cancel", _TOOL, at=at), RESUME)
        play(searcher, step("crash", _TOOL, seam="execute"), RESUME)
        play(searcher, step("crash", _LONG, seam="execute", nth=26), RESUME, RESUME)


def crashes(searcher: Searcher) -> None:
    runs = [
        _TOOL,
        _TOOL.but(replay="safe"),
        step("run", script=["garbled", "rejected"], max_steps=2),
    ]
    runs += [step("run", script=["env_fault", "blank", "blank-answer"], replay="safe")]
    runs += [step("run", script=["awkward", "same", "same"])]
    play(searcher, step("crash", _TOOL, seam="emit"), RESUME)
    play(searcher, step("crash", _TOOL.but(sink=False), seam="execute"), RESUME)
    for turn in some(searcher, ("garbled", "rejected", "env_fault", "blank")):
        late = step("run", script=[turn, "tool", "tool"])
        play(searcher, step("crash", late, seam="execute", nth=2), RESUME)
    for run, after in product(some(searcher, runs), cheap(searcher, (True, False))):
        sweep(searcher, step("crash", run, after=after), [], [RESUME, RESUME])


def second_crashes(searcher: Searcher) -> None:
    for replay in ("never", "safe"):
        first = step("crash", _TOOL.but(replay=replay))
        places = [first.but(seam=seam) for seam in ("model", "execute", "emit")]
        places += [first.but(nth=nth) for nth in (2, 4, 9)]
        for crash in some(searcher, places):
            sweep(searcher, step("crash", RESUME, after=True), [crash], [RESUME])


def failures(searcher: Searcher) -> None:
    errors = [("OSError", False), ("OSError", True), ("TimeoutError", True)]
    for error, after in some(searcher, [*errors, ("ConnectionError", False)]):
        failing = step("fail", _TOOL, error=error, after=after)
        sweep(searcher, failing, [], [RESUME], ("append", "read", "model", "parse", "execute"))
    mistakable = ("TimeoutError", "ValueError", "ExceptionGroup")
    for error, seam in product(mistakable, ("model", "parse", "execute")):
        play(searcher, step("fail", _TOOL, error=error, seam=seam), RESUME)
    for seam in some(searcher, ("execute", "emit")):
        crash = step("crash", _TOOL, seam=seam)
        sweep(searcher, step("fail", RESUME), [crash], [RESUME], ("read", "append"))


def sink_failures(searcher: Searcher) -> None:
    run = step("run", script=["tool", "garbled"])
    failing = run.but(sink_fails=[1, 3])
    play(searcher, failing, RESUME, run.but(key="b"), failing.but(key="c"))
    for fails in some(searcher, ([1], [2], [3], [1, 2, 3])):
        play(searcher, run.but(sink_fails=fails), RESTART, RESUME)
        play(searcher, run.but(sink_fails=fails, pace="instant", max_steps=2))
        for fault in ("crash", "fail"):
            stopped = step(fault, failing, seam="model", nth=2)
            play(searcher, stopped, RESUME.but(sink_fails=fails), RESUME)
    for replay in some(searcher, ("never", "safe")):  # the step that a resume settles
        crash = step("crash", run.but(replay=replay), seam="execute")
        play(searcher, crash, RESUME.but(sink_fails=[1]))
    for error in cheap(searcher, ERRORS):
        play(searcher, failing.but(error=error))
    play(searcher, step("run", script=["tool"] * 12, max_steps=50, sink_fails=list(range(1, 13))))


def cancels(searcher: Searcher, style: dict[str, str]) -> None:
    hosted = searcher.setup.kind != "runtime"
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
    for before, call, more in some(searcher, shapes):
        call = call.but(pace="sparse") if hosted else call  # so most awaits are the seam's own
        for point in cancel.points(style, 45 if hosted else 150):
            if not play(searcher, *before, Step("cancel", point | more, (call,)), RESUME):
                break


def snapshots(searcher: Searcher) -> None:
    starts = [[_TOOL], [step("crash", _TOOL, seam="execute")], [step("fail", _TOOL, seam="model")]]
    starts += [[step("crash", _TOOL, after=True)], [step("cancel", _TOOL, at=7), RESTART]]
    for start in some(searcher, starts):
        changed = [RESUME.but(change=change) for change in cheap(searcher, settings.CHANGES)]
        play(searcher, *start, *changed, RESUME)
    if searcher.setup.kind == "runtime" and searcher.budget.thorough:
        searcher.play(*starts[1], step("elsewhere"), RESUME)


def rivals(searcher: Searcher) -> None:
    crash = step("crash", _TOOL, seam="execute")
    for same in some(searcher, (True, False)):
        sweep(searcher, step("rival", _TOOL, same=same), [], [])
        sweep(searcher, step("rival", RESUME, same=same), [crash], [], ("append",))
    for stop in (crash, step("crash", _TOOL, after=True)):
        play(searcher, stop, step("run"), RESUME)


def concurrency(searcher: Searcher) -> None:
    one = step("run", script=["tool", "rejected"])
    other = step("run", key="b", script=["garbled"], replay="safe")
    for pace in some(searcher, ("ticks", "uneven", "slow-model", "slow-sink", "slow-store")):
        first = one.but(pace=pace)
        play(searcher, step("together", first, other), RESUME)
        play(
            searcher, step("together", first.but(sink_fails=[1, 2]), other.but(script=["tool"] * 3))
        )
        play(
            searcher,
            step("together", first, other.but(sink_fails=[1]), one.but(key="c", max_steps=1)),
        )
    if searcher.setup.kind == "runtime":
        crashed = [step("crash", run, seam="execute") for run in (one, other.but(script=["tool"]))]
        play(searcher, *crashed, step("together", RESUME.but(sink_fails=[1]), RESUME.but(key="b")))
    for at in some(searcher, range(5, 30, 3)):
        play(
            searcher,
            step(
                "together", step("cancel", one, at=at, how="task"), other.but(script=["tool"] * 2)
            ),
        )
        play(
            searcher,
            step("together", step("fail", one, nth=at // 3), other.but(script=["tool"] * 2)),
        )


def kills(searcher: Searcher) -> None:
    """Real ones: whatever the process remembered is gone, and nothing unwinds."""
    for replay, after in some(searcher, (("never", True), ("safe", False))):
        sweep(searcher, step("kill", _TOOL.but(replay=replay), after=after), [], [RESUME])


def wear(searcher: Searcher) -> None:
    """A slot or a lock that each interrupted run loses shows only when none is left."""
    awaits = range(2, 24, 3)
    cancels = [
        step("cancel", _TOOL.but(key=f"{style.get('how', 'r')}{at}-"), **style, at=at)
        for style in cancel.means(searcher.backend)
        for at in awaits
    ]
    failures = [step("fail", _TOOL.but(key=seam), seam=seam) for seam in _CALLS_OF["runtime"][:3]]
    for faults in (cancels, [*failures, _TOOL.but(sink_fails=[1])]):
        times = searcher.budget.wear // len(faults)
        searcher.play(step("repeat", *faults, times=times), _TOOL.but(key="last"))


def leaks(searcher: Searcher) -> None:
    failing = _TOOL.but(sink_fails=[1])
    play(searcher, step("leaks", failing, RESUME, step("fail", _TOOL.but(key="b"), seam="model")))
    for how in ("task", "scope") if searcher.backend == "asyncio" else ("scope",):
        cancels = [
            step("cancel", _TOOL.but(key=f"r{at}-"), at=at, how=how) for at in range(2, 24, 3)
        ]
        play(searcher, step("leaks", *cancels[::2]))
        play(searcher, step("leaks", *cancels[1::2], RESTART))


def blocking(searcher: Searcher) -> None:
    play(searcher, step("unblocked", _TOOL, RESUME))
    play(searcher, step("unblocked", _TOOL.but(sink_fails=[1])))
