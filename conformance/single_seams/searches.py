"""The sweeps for a seam on its own."""

from collections.abc import Callable, Iterator
from itertools import cycle

from conformance.core.scenario import Step, step
from conformance.injection import cancel
from conformance.running import leaks
from conformance.running.setup import Setup
from conformance.seams import ModelReply
from conformance.seams.codec import from_json, to_json
from conformance.search.searching import Search, Searcher
from conformance.single_seams import replies
from conformance.single_seams.client import SeamClient

_PARAMETERS, _REOPEN = step("parameters"), step("reopen")


def searches(setup: Setup) -> Iterator[Search]:
    def search(name: str, rules: str, explore: Callable[[Searcher], None], wave: int = 0) -> Search:
        return Search(name, tuple(rules.split()), SeamClient, explore, wave)

    yield search("parameters", "parameters-are-plain snapshot-mismatch", _parameters)
    yield search("answers", "answers-in-contract no-hang", _answers)
    if setup.kind == "sink" and setup.subject.read_back:
        yield search("deliveries", "sink-delivers", _deliveries, wave=1)
    if setup.kind not in ("store", "parser"):
        yield search("cancels", "cancel-passes-through no-hang", _cancels, wave=1)
        yield search("leaks", "no-leaks", _leaks, wave=1)
        yield search("blocking", "loop-stays-free", _blocking, wave=1)


def calls(setup: Setup) -> list[Step]:
    if setup.kind in ("sink", "store"):
        return [step("call"), step("call", shape="answer"), step("call", shape="garbled")]
    return [step("call", sample=sample) for sample in setup.samples] or [parse_step("hello")]


def parse_step(text: str) -> Step:
    return step("call", sample=to_json(ModelReply(content=text)))


def _parameters(searcher: Searcher) -> None:
    used = calls(searcher.setup)[:3]
    restarted = [_REOPEN, _PARAMETERS] if searcher.setup.durable else []
    searcher.play(_PARAMETERS, _PARAMETERS, *used, _PARAMETERS, *restarted)
    for number in range(len(searcher.setup.subject.variants)):
        searcher.play(step("variant", number=number))
    if searcher.budget.thorough and restarted:
        searcher.play(*(step("elsewhere", hash_seed=seed) for seed in (1, 2)))


def _answers(searcher: Searcher) -> None:
    setup, given = searcher.setup, calls(searcher.setup)
    if setup.kind == "parser":
        texts = [from_json(ModelReply, sample).content for sample in setup.samples]
        near = searcher.sample(replies.near_misses(texts, searcher.random))
        given += map(parse_step, (*replies.AWKWARD, *near))
    for call in given:
        searcher.play(*([call, given[0], call] if setup.kind == "parser" else [call]))
    if setup.kind != "store":
        side_by_side = (call.but(key=key) for key, call in zip("abc", cycle(given)))
        searcher.play(step("together", *side_by_side))


def _deliveries(searcher: Searcher) -> None:
    a, b = step("call"), step("call", key="b")
    searcher.play(a)
    searcher.play(a, b, a, step("call", shape="garbled"), b, step("call", key="A"), a)
    searcher.play(a, a.but(kind="from_the_future"), a)
    if searcher.setup.durable:
        searcher.play(a, b, _REOPEN, a, b)
    searcher.play(step("repeat", step("together", a, b), times=12))
    searcher.play(step("repeat", a, times=130))
    for at in (1, 2, 3):
        searcher.play(a, step("cancel", a, at=at, how="task"), a)


def _cancels(searcher: Searcher) -> None:
    given = calls(searcher.setup)
    for style in cancel.styles(searcher.backend):
        when = style.get("when", "start")
        most = 3 if when == "tick" else searcher.budget.points
        for call in given[:2] if when == "start" else given[:1]:
            for point in cancel.points(style, most):
                cancelled = Step("cancel", point, (call,))
                if not searcher.play(cancelled, call).faults_landed:
                    break
    # A slot or a lock that each cancel loses shows only when none is left.
    for style in cancel.means(searcher.backend):
        cancels = [step("cancel", given[0], **style, at=at) for at in (1, 2)]
        searcher.play(step("repeat", *cancels, times=searcher.budget.wear // 4), given[0])


def _leaks(searcher: Searcher) -> None:
    given = calls(searcher.setup)[:3]
    moments = leaks.moments(searcher.backend)
    cancels = [Step("cancel", moment, (call,)) for call in given for moment in moments[::2]]
    searcher.play(step("leaks", *given))
    searcher.play(step("leaks", *cancels, _REOPEN))
    searcher.play(step("leaks", *(Step("cancel_opening", moment) for moment in moments)))


def _blocking(searcher: Searcher) -> None:
    searcher.play(step("unblocked", *calls(searcher.setup)))
