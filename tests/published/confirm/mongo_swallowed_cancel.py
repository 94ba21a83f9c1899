"""On Python 3.11, the first call to a MongoDB store can swallow a cancel.

PyMongo finds its server and connects under `asyncio.wait_for`, which before 3.12 drops a cancel
that comes as its task ends.
"""

import asyncio
import os
import sys
import uuid

from agents.extensions.memory import MongoDBSession
from pydantic_ai_harness.step_persistence import MongoStepStore
from pymongo import AsyncMongoClient, MongoClient

URL = os.environ["CONFORMANCE_TEST_MONGO"]
NAME = f"confirm_{uuid.uuid4().hex}"
CALLS = {
    "MongoDBSession": lambda client: MongoDBSession("a", client=client, database=NAME).get_items(),
    "MongoStepStore": lambda client: MongoStepStore(client=client, database=NAME).list_runs(),
}


async def swallows(call):
    for ticks in [*range(1, 40)] * 3:
        async with AsyncMongoClient(URL) as client:
            task = asyncio.create_task(call(client))
            for _ in range(ticks):
                await asyncio.sleep(0)
            sent = task.cancel()
            await asyncio.wait([task])
            if sent and not task.cancelled():
                task.result()
                return True
    return False


found = [name for name, call in CALLS.items() if asyncio.run(swallows(call))]
with MongoClient(URL) as admin:
    admin.drop_database(NAME)
assert len(found) == (2 if sys.version_info < (3, 12) else 0)
print(f"a cancelled call returns as if there had been no cancel in: {found}")
