"""The sweeps and the machine for a seam on its own."""

from collections.abc import Callable, Iterator
from itertools import cycle
from typing import TYPE_CHECKING

from conformance.engine.exploring import Explorer, Probe
from conformance.engine.player import Setup
from conformance.engine.scenario import Step, step
from conformance.faults import cancel, leaks
from conformance.lone import replies
from conformance.lone.player import LonePlayer
from conformance.seams import ModelReply
from conformance.seams.codec import from_json, to_json

if TYPE_CHECKING:
    from conformance.engine.machines import Moves

_PARAMETERS, _REOPEN = step("parameters"), step("reopen")


def probes(setup: Setup) -> Iterator[Probe]:
    def probe(name: str, rules: str, explore: Callable[[Explorer], None], wave: int = 0) -> Probe:
        return Probe(
            name, tuple(rules.split()), LonePlayer, explore, wave, random=name == "machine"
        )

    yield probe("parameters", "parameters-are-plain snapshot-mismatch", _parameters)
    yield probe("answers", "answers-in-contract no-hang", _answers)
    if setup.kind == "sink" and setup.subject.read_back:
        yield probe("deliveries", "sink-delivers", _deliveries, wave=1)
    if setup.kind not in ("store", "parser"):
        yield probe("cancels", "cancel-passes-through no-hang", _cancels, wave=1)
        yield probe("leaks", "no-leaks", _leaks, wave=1)
        yield probe("blocking", "loop-stays-free", _blocking, wave=1)
    if setup.kind in ("sink", "parser") and setup.budget.examples:
        yield probe("machine", "answers-in-contract sink-delivers", _machine, wave=1)


def calls(setup: Setup) -> list[Step]:
    if setup.kind in ("sink", "store"):
        return [step("call"), step("call", shape="answer"), step("call", shape="garbled")]
    return [step("call", sample=sample) for sample in setup.samples] or [_parse("hello")]


def _parse(text: str) -> Step:
    return step("call", sample=to_json(ModelReply(content=text)))


def _parameters(explorer: Explorer) -> None:
    used = calls(explorer.setup)[:3]
    restarted = [_REOPEN, _PARAMETERS] if explorer.setup.durable else []
    explorer.play(_PARAMETERS, _PARAMETERS, *used, _PARAMETERS, *restarted)
    for number in range(len(explorer.setup.subject.variants)):
        explorer.play(step("variant", number=number))
    if explorer.budget.examples and restarted:
        explorer.play(*(step("elsewhere", hash_seed=seed) for seed in (1, 2)))


def _answers(explorer: Explorer) -> None:
    setup, given = explorer.setup, calls(explorer.setup)
    if setup.kind == "parser":
        texts = [from_json(ModelReply, sample).content for sample in setup.samples]
        near = explorer.sample(replies.near_misses(texts, explorer.random))
        given += map(_parse, (*replies.AWKWARD, *near))
    for call in given:
        explorer.play(*([call, given[0], call] if setup.kind == "parser" else [call]))
    if setup.kind != "store":
        side_by_side = (call.but(key=key) for key, call in zip("abc", cycle(given)))
        explorer.play(step("together", *side_by_side))


def _deliveries(explorer: Explorer) -> None:
    a, b = step("call"), step("call", key="b")
    explorer.play(a)
    explorer.play(a, b, a, step("call", shape="garbled"), b, step("call", key="A"), a)
    explorer.play(a, a.but(kind="from_the_future"), a)
    if explorer.setup.durable:
        explorer.play(a, b, _REOPEN, a, b)
    explorer.play(step("repeat", step("together", a, b), times=12))
    explorer.play(step("repeat", a, times=130))
    for at in (1, 2, 3):
        explorer.play(a, step("cancel", a, at=at, how="task"), a)


def _cancels(explorer: Explorer) -> None:
    given = calls(explorer.setup)
    for style in cancel.styles(explorer.backend):
        when = style.get("when", "start")
        most = 3 if when == "tick" else explorer.budget.points
        for call in given[:2] if when == "start" else given[:1]:
            for point in cancel.points(style, most):
                cancelled = Step("cancel", point, (call,))
                if not explorer.play(cancelled, call).faults_landed:
                    break
    # A slot or a lock that each cancel loses shows only when none is left.
    for style in cancel.means(explorer.backend):
        cancels = [step("cancel", given[0], **style, at=at) for at in (1, 2)]
        explorer.play(step("repeat", *cancels, times=explorer.budget.wear // 4), given[0])


def _leaks(explorer: Explorer) -> None:
    given = calls(explorer.setup)[:3]
    moments = leaks.moments(explorer.backend)
    cancels = [Step("cancel", moment, (call,)) for call in given for moment in moments[::2]]
    explorer.play(step("leaks", *given))
    explorer.play(step("leaks", *cancels, _REOPEN))
    explorer.play(step("leaks", *(Step("cancel_opening", moment) for moment in moments)))


def _blocking(explorer: Explorer) -> None:
    explorer.play(step("unblocked", *calls(explorer.setup)))


def moves(setup: Setup) -> Moves:
    from hypothesis import strategies as st

    from conformance.engine.machines import step_of

    if setup.kind == "parser":
        pieces = st.sampled_from([*(text for text in replies.AWKWARD if len(text) < 60), '"', ","])
        call = st.lists(pieces, max_size=4).map("".join).map(_parse) | st.sampled_from(calls(setup))
    elif setup.kind == "sink":
        call = step_of("call", key="aab", shape=("tool", "answer", "garbled"))
    else:
        call = st.sampled_from(calls(setup))
    chosen = {"call": call, "inspect": st.sampled_from([_PARAMETERS, _REOPEN][: 1 + setup.durable])}
    if setup.kind != "parser":
        chosen["cancel"] = step_of("cancel", call, at=(1, 2, 3), how=("scope", "task"))
    return chosen


def _machine(explorer: Explorer) -> None:
    from conformance.engine import machines

    machines.explore(explorer, moves(explorer.setup))
