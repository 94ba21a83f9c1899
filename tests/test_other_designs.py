"""No false alarms on designs that use the freedom the contract leaves."""

import asyncio

import pytest

import conformance
from conformance import Verdict
from conformance.seams import ModelReply
from tests.correct import log_driven_loops, plain_seams
from tests.test_correct import alarms


class UnreachableSink:
    def __init__(self, path):
        pass

    def parameters(self):
        return {}

    async def emit(self, event):
        raise ConnectionError("no collector is listening")


class WrapsItsErrors:
    def __init__(self, path):
        pass

    def parameters(self):
        return {}

    async def call(self, request):
        try:
            return ModelReply(content=await asyncio.to_thread(str, "hello"))
        except Exception:
            raise ConnectionError("the provider failed") from None


def test_trio_is_skipped_for_a_model_that_hides_why_it_needs_asyncio():
    report = conformance.check(
        WrapsItsErrors, samples=plain_seams.REQUESTS, seed=1, profile="quick"
    )

    assert alarms(report) == []
    assert {r.verdict for r in report.results if r.backend == "trio"} == {Verdict.SKIPPED}


@pytest.mark.parametrize(
    "factory",
    [
        log_driven_loops.TaskPerWrite,
        log_driven_loops.queues,
        log_driven_loops.GivesGrace,
        UnreachableSink,
    ],
)
def test_passes(factory):
    assert alarms(conformance.check(factory, seed=1, profile="quick", backends=["asyncio"])) == []
