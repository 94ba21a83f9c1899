"""A cancelled delete_session goes on in its thread, and erases what is written after the cancel.

MongoDbSessionService's docstring says that a cancel does not stop a call. Later ones do not wait.
"""

import asyncio
import os
import threading
import uuid

from google.adk.errors.already_exists_error import AlreadyExistsError
from google.adk.events import Event
from google.adk.integrations.mongodb import MongoDbSessionService
from pymongo import MongoClient, monitoring

ADDRESS = {"app_name": "app", "user_id": "ann", "session_id": "a"}


class SlowDelete(monitoring.CommandListener):
    """Holds a delete on its way to the server, as a slow network would."""

    held, released = threading.Event(), threading.Event()

    def started(self, event):
        if event.command_name == "delete":
            self.held.set()
            self.released.wait(10)

    def succeeded(self, event):
        pass

    failed = succeeded


async def cancel_then_write(service):
    session = await service.create_session(**ADDRESS)
    deleting = asyncio.create_task(service.delete_session(**ADDRESS))
    await asyncio.to_thread(SlowDelete.held.wait)
    deleting.cancel()
    await asyncio.wait([deleting])
    try:
        await service.create_session(**ADDRESS)
    except AlreadyExistsError:
        await service.append_event(session, Event(author="user"))
    else:
        raise SystemExit("not reproduced")
    SlowDelete.released.set()


name = f"confirm_{uuid.uuid4().hex}"
with MongoClient(os.environ["CONFORMANCE_TEST_MONGO"], event_listeners=[SlowDelete()]) as client:
    try:
        service = MongoDbSessionService(mongo_client=client, database_name=name)
        asyncio.run(cancel_then_write(service))  # which waits for the thread
        assert asyncio.run(service.get_session(**ADDRESS)) is None
        print("after a cancelled delete, the session exists and takes an append, then is gone")
    finally:
        client.drop_database(name)
