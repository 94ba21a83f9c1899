"""ADK session services: its in-memory one, each time with one method gone wrong."""

from copy import deepcopy

import anyio

from tests.faulty import faulty
from tests.faulty.patching import patched


def service_with(**methods):
    from google.adk.sessions import InMemorySessionService

    return patched(InMemorySessionService(), **methods)


@faulty("paging-is-exact", durability="none")
def takes_zero_recent_events_for_all(path):
    async def get_session(service, get, *, config=None, **address):
        return await get(**address, config=config if config and config.num_recent_events else None)

    return service_with(get_session=get_session)


@faulty("reads-match-writes", durability="none")
def stores_temp_state(path):
    async def append_event(service, append, session, event):
        stored = service.sessions[session.app_name][session.user_id][session.id]
        stored.state |= {k: v for k, v in event.actions.state_delta.items() if "temp:" in k}
        return await append(session, event)

    return service_with(append_event=append_event)


@faulty("reads-match-writes", durability="none")
def deletes_the_users_state_with_a_session(path):
    async def delete_session(service, delete, **address):
        service.user_state.get(address["app_name"], {}).pop(address["user_id"], None)
        await delete(**address)

    return service_with(delete_session=delete_session)


@faulty("reads-match-writes", durability="none")
def lists_the_newest_first(path):
    async def list_sessions(service, list_them, **owner):
        response = await list_them(**owner)
        response.sessions.reverse()
        return response

    return service_with(list_sessions=list_sessions)


@faulty("concurrent-calls-serialize", durability="none")
def writes_back_the_callers_state(path):
    async def append_event(service, append, session, event):
        event = await append(session, event)
        own = {key: value for key, value in session.state.items() if ":" not in key}
        service.sessions[session.app_name][session.user_id][session.id].state = deepcopy(own)
        return event

    return service_with(append_event=append_event)


@faulty("ids-stay-apart", durability="none")
def joins_the_user_and_the_session_with_a_colon(path):
    first_to_use = {}

    async def create_session(service, create, *, app_name, user_id, session_id=None, **more):
        if session_id:
            joined = f"{app_name}:{user_id}:{session_id}"
            user_id, session_id = first_to_use.setdefault(joined, (user_id, session_id))
        return await create(app_name=app_name, user_id=user_id, session_id=session_id, **more)

    return service_with(create_session=create_session)


@faulty("reads-match-writes", durability="none")
def takes_temperature_for_temp_state(path):
    async def append_event(service, append, session, event):
        event = await append(session, event)
        stored = service.sessions[session.app_name][session.user_id][session.id]
        stored.state = {k: v for k, v in stored.state.items() if not k.startswith("temp")}
        return event

    return service_with(append_event=append_event)


@faulty("reads-match-writes", durability="none")
def lists_in_the_order_of_creation(path):
    async def append_event(service, append, session, event):
        stored = service.sessions[session.app_name][session.user_id][session.id]
        created = stored.last_update_time
        event = await append(session, event)
        stored.last_update_time = created
        return event

    return service_with(append_event=append_event)


@faulty("reads-match-writes", durability="none")
def lists_only_the_first_page(path):
    async def list_sessions(service, list_them, **owner):
        response = await list_them(**owner)
        del response.sessions[100:]
        return response

    return service_with(list_sessions=list_sessions)


@faulty("concurrent-calls-serialize", durability="none")
def writes_back_the_users_state_as_it_was(path):
    async def append_event(service, append, session, event):
        users = service.user_state.setdefault(session.app_name, {})
        before = dict(users.get(session.user_id, {}))
        await anyio.sleep(0)
        users[session.user_id] = before
        return await append(session, event)

    return service_with(append_event=append_event)
