"""Public bug reports against adapters, rebuilt from their descriptions (model-labelled).

python -m tests.benchmarks.public_reports
"""

import time
from dataclasses import asdict

from google.adk.errors import StaleSessionError
from langchain_core.load import dumpd
from langchain_core.messages import BaseMessage
from langgraph.checkpoint.base import BaseCheckpointSaver
from langgraph.checkpoint.serde.jsonplus import JsonPlusSerializer
from langgraph.types import Interrupt, Send

import conformance
from tests.faulty.adk_services import service_with
from tests.faulty.openai_sessions import ListSession
from tests.faulty.savers import Saver

RULES = ["reads-match-writes", "ids-stay-apart", "values-round-trip", "framework-agrees"]


def flattened(value, cls, change):
    if isinstance(value, cls):
        return change(value)
    if type(value) is dict:
        return {key: flattened(each, cls, change) for key, each in value.items()}
    if type(value) in (list, tuple):
        return type(value)(flattened(each, cls, change) for each in value)
    return value


def saver_that_flattens(cls, change):
    class Serializer(JsonPlusSerializer):
        def loads_typed(self, data):
            return flattened(super().loads_typed(data), cls, change)

    def factory(path):
        saver = Saver(path)
        saver.serde = Serializer()
        return saver

    return factory


class ListsRawMessages(Saver):
    async def alist(self, config, **query):
        async for each in super().alist(config, **query):
            yield each._replace(checkpoint=flattened(each.checkpoint, BaseMessage, dumpd))


class KeepsOnlyChangedChannels(Saver):
    def put(self, config, checkpoint, metadata, new_versions):
        versions = {name: new_versions.get(name, "0") for name in checkpoint["channel_versions"]}
        slim = {**checkpoint, "channel_versions": versions}
        return super().put(config, slim, metadata, new_versions)


class WalksDeltasInOrderOfId(Saver):
    """It misses a parent whose id sorts after its child's."""

    def get_delta_channel_history(self, *, config, channels):
        found = self.get_tuple(config)
        parent = found and found.parent_config
        if parent and parent["configurable"]["checkpoint_id"] > found.checkpoint["id"]:
            return {channel: {"writes": []} for channel in channels}
        return BaseCheckpointSaver.get_delta_channel_history(self, config=config, channels=channels)


def finds_events_by_session_id_alone(path):
    async def get_session(service, get, **address):
        if session := await get(**address):
            users = (user for app in service.sessions.values() for user in app.values())
            others = (user[session.id] for user in users if session.id in user)
            owner = session.app_name, session.user_id
            session.events += [
                event for s in others if (s.app_name, s.user_id) != owner for event in s.events
            ]
        return session

    return service_with(get_session=get_session)


def drops_custom_metadata(path):
    async def append_event(service, append, session, event):
        return await append(session, event.model_copy(update={"custom_metadata": None}))

    return service_with(append_event=append_event)


def takes_its_own_copy_for_stale(path):
    """It compares the copy's time, which is the last event's, with the time of the last write."""
    written = {}

    async def append_event(service, append, session, event):
        address = session.app_name, session.user_id, session.id
        if written.get(address, 0) > session.last_update_time:
            raise StaleSessionError(session.id)
        written[address] = time.time()
        return await append(session, event)

    return service_with(append_event=append_event)


class OrdersByTimeAlone(ListSession):
    """Items of one batch share a time, so the database may give them in any order."""

    async def add_items(self, items):
        await super().add_items(items[::-1])


REPORTS = {
    "redis-developer/langgraph-redis#119": saver_that_flattens(Interrupt, asdict),
    "redis-developer/langgraph-redis#122": saver_that_flattens(Send, lambda s: {"arg": s.arg}),
    "langchain-ai/langgraphjs#1768": saver_that_flattens(BaseMessage, dumpd),
    "redis-developer/langgraph-redis#87": ListsRawMessages,
    "langchain-ai/langgraphjs#2555": KeepsOnlyChangedChannels,
    "google/adk-python#1341": finds_events_by_session_id_alone,
    "google/adk-python#6055": drops_custom_metadata,
    "google/adk-python#537": takes_its_own_copy_for_stale,
    "openai/openai-agents-python#1900": OrdersByTimeAlone,
    "langchain-ai/langgraph#8550": WalksDeltasInOrderOfId,
}

if __name__ == "__main__":
    options = {"durability": "none", "backends": ["asyncio"], "profile": "quick", "seed": 1}
    for name, factory in REPORTS.items():
        report = conformance.check(factory, rules=RULES, jobs=1, exit_first=True, **options)
        found = [f"{r.rule}: {r.message}" for r in report.results if r.verdict == "violated"]
        print(name, *found or ["missed"], sep="  ", flush=True)
