"""DatabaseSessionService, killed after creating its tables, never opens that database again."""

import asyncio
import os
import signal
import tempfile

from google.adk.sessions import DatabaseSessionService
from sqlalchemy import Engine, event


def die_at_the_first_insert(connection, cursor, statement, *rest):
    if statement.startswith("INSERT"):
        os.kill(os.getpid(), signal.SIGKILL)


async def create_a_session(folder):
    service = DatabaseSessionService(f"sqlite+aiosqlite:///{folder}/db.sqlite")
    try:
        await service.create_session(app_name="app", user_id="ann")
    finally:
        await service.close()


with tempfile.TemporaryDirectory() as folder:
    if (child := os.fork()) == 0:
        event.listen(Engine, "before_cursor_execute", die_at_the_first_insert)
        asyncio.run(create_a_session(folder))
        os._exit(0)
    os.waitpid(child, 0)
    try:
        asyncio.run(create_a_session(folder))
    except ValueError as error:
        print(f"after the kill: {error}")
    else:
        raise SystemExit("not reproduced")
