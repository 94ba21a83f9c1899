"""A correct ADK session service that counts revisions, and shares no logic with ADK's own."""

from copy import deepcopy
from uuid import uuid4

from google.adk.errors import StaleSessionError
from google.adk.errors.already_exists_error import AlreadyExistsError
from google.adk.sessions import BaseSessionService, Session
from google.adk.sessions.base_session_service import GetSessionConfig, ListSessionsResponse


class CountingService(BaseSessionService):
    def __init__(self, path):
        self.sessions, self.states, self.revision = {}, {}, 0

    async def create_session(self, *, app_name, user_id, state=None, session_id=None):
        address = app_name, user_id, session_id or str(uuid4())
        if address in self.sessions:
            raise AlreadyExistsError(session_id)
        self._update(address, deepcopy(state or {}), [])
        return self._load(address, GetSessionConfig())

    async def get_session(self, *, app_name, user_id, session_id, config=None):
        address = app_name, user_id, session_id
        return (
            self._load(address, config or GetSessionConfig()) if address in self.sessions else None
        )

    async def list_sessions(self, *, app_name, user_id=None):
        config = GetSessionConfig(num_recent_events=0)
        found = [a for a in self.sessions if a[0] == app_name and user_id in (a[1], None)]
        return ListSessionsResponse(sessions=[self._load(address, config) for address in found])

    async def delete_session(self, *, app_name, user_id, session_id):
        self.sessions.pop((app_name, user_id, session_id), None)
        self.states.pop((app_name, user_id, session_id), None)

    async def append_event(self, session, event):
        if event.partial:
            return event
        address = session.app_name, session.user_id, session.id
        revision, events = self.sessions[address]  # a KeyError, if it was deleted
        if revision != session.last_update_time:
            raise StaleSessionError(session.id)
        kept = deepcopy(await super().append_event(session, event))
        self._update(address, kept.actions.state_delta, [*events, kept])
        session.last_update_time = self.revision
        return event

    def _update(self, address, delta, events):
        for key, value in delta.items():
            scope = {"app": 1, "user": 2, "temp": 0}.get(key.partition(":")[0], 3)
            self.states.setdefault(address[:scope], {})[key] = value
        self.revision += 1
        self.sessions.pop(address, None)  # so that the dict stays in order of last update
        self.sessions[address] = self.revision, events

    def _load(self, address, config):
        revision, events = self.sessions[address]
        events = [event for event in events if event.timestamp >= (config.after_timestamp or 0)]
        if config.num_recent_events is not None:
            events = events[::-1][: config.num_recent_events][::-1]
        state = {k: v for n in (1, 2, 3) for k, v in self.states.get(address[:n], {}).items()}
        names = dict(zip(("app_name", "user_id", "id"), address, strict=True))
        return deepcopy(Session(**names, state=state, events=events, last_update_time=revision))
