"""Adapters that pass direct calls, and break a program of their framework."""

from copy import deepcopy
from dataclasses import replace

from langgraph.checkpoint.base import BaseCheckpointSaver

from tests.faulty import faulty
from tests.faulty.adk_services import service_with
from tests.faulty.openai_sessions import ListSession
from tests.faulty.savers import Saver
from tests.faulty.step_stores import store_with

breaks_a_program = faulty("framework-agrees", durability="none", profile="quick")


@breaks_a_program
class VersionsCollideAcrossForks(Saver):
    get_next_version = BaseCheckpointSaver.get_next_version


@breaks_a_program
class HasNoDeltaHistory(Saver):
    async def aget_delta_channel_history(self, *, config, channels):
        return {channel: {"writes": []} for channel in channels}


@breaks_a_program
def has_no_column_for_citations(path):
    async def append_event(service, append, session, event):
        return await append(session, event.model_copy(update={"citation_metadata": None}))

    return service_with(append_event=append_event)


@breaks_a_program
class DropsEncryptedReasoning(ListSession):
    async def add_items(self, items):
        kept = [{k: v for k, v in item.items() if k != "encrypted_content"} for item in items]
        await super().add_items(kept)


@breaks_a_program
def drops_the_signature_of_a_thought(path):
    async def save_snapshot(store, save, snapshot):
        messages = deepcopy(snapshot.messages)
        for part in (part for message in messages for part in message.parts):
            if part.part_kind == "thinking":
                part.signature = None
        await save(replace(snapshot, messages=messages))

    return store_with(save_snapshot=save_snapshot)
