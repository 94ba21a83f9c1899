"""RedisSessionService joins ids with colons, unescaped, so one user can load another's session."""

import asyncio

from services import stored_services


async def main():
    async with stored_services("redis") as [(name, service)]:
        await service.create_session(app_name="app", user_id="ann:b", session_id="c")
        got = await service.get_session(app_name="app", user_id="ann", session_id="b:c")
        assert got.user_id == "ann:b"
        print(f"{name}: user 'ann' asks for session 'b:c', and gets one of user {got.user_id!r}")


asyncio.run(main())
