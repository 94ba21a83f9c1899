"""The programs behind `framework-agrees`, run over each framework's own in-memory store."""

import inspect
from functools import wraps

import anyio
import pytest
from agents.items import TResponseInputItem
from agents.memory import Session, SQLiteSession
from google.adk.events import Event
from google.adk.sessions import BaseSessionService, InMemorySessionService
from langgraph.checkpoint.base import BaseCheckpointSaver
from langgraph.checkpoint.memory import InMemorySaver
from pydantic_ai_harness.step_persistence import InMemoryStepStore, StepStore

from conformance.core.scenario import step
from conformance.core.values import difference
from conformance.protocols import filling
from conformance.protocols.adk_session import AdkSessionSpec
from conformance.protocols.adk_session.program import every_field
from conformance.protocols.langgraph import LangGraphSpec
from conformance.protocols.langgraph.abilities import Abilities
from conformance.protocols.openai_session import OpenAISessionSpec
from conformance.protocols.step_store import StepStoreSpec
from conformance.stores.programs.client import program_of

EVERY_ABILITY = Abilities(also_sync=frozenset({"put"}), has_transcripts=True)
# A spec, its base class, its in-memory class, and the methods that its page lists as not checked.
FRAMEWORKS = {
    "langgraph": (
        LangGraphSpec(EVERY_ABILITY),
        BaseCheckpointSaver,
        InMemorySaver,
        {"get", "with_allowlist"},
    ),
    "openai-agents": (OpenAISessionSpec(), Session, SQLiteSession, set()),
    "adk": (AdkSessionSpec(), BaseSessionService, InMemorySessionService, set()),
    "pydantic-ai": (StepStoreSpec(), StepStore, InMemoryStepStore, set()),
}


async def results_of(spec, tour):
    program = program_of(spec)(spec, lambda: None)
    store = program.in_memory(None)
    return [await program.perform(store, action) for action in (*tour, step("look"))]


@pytest.mark.parametrize("name", FRAMEWORKS)
def test_tours_repeat_exactly_and_every_method_is_checked_or_listed(name, monkeypatch):
    spec, base, in_memory, unchecked = FRAMEWORKS[name]
    methods = {n for n, _ in inspect.getmembers(base, inspect.isfunction) if n[0] != "_"}
    called = {op.name for op in spec.ops}

    def spying(method):
        @wraps(method)
        def spy(*args, **keywords):
            called.add(method.__name__)
            return method(*args, **keywords)

        return spy

    for method in methods:
        monkeypatch.setattr(in_memory, method, spying(getattr(in_memory, method)))

    for tour in program_of(spec).tours(spec):
        first, again = (anyio.run(results_of, spec, tour) for _ in range(2))
        assert difference(first, again) is None, tour

    called.add("flush_session")  # ADK's driver calls it after each append
    twins = {f"a{method}" for method in called | unchecked}
    assert methods - called - twins == unchecked


def test_every_field_of_an_adk_event_is_set():
    event = Event.model_validate_json(every_field())

    unset = [name for each in (event, event.actions) for name, value in each if not value]
    assert unset == ["partial"]  # which would keep it from being stored


def test_every_type_of_openai_item_is_filled():
    items = list(filling.each_filled(TResponseInputItem))

    assert len(items) == len(list(filling.alternatives(TResponseInputItem))) > 10
