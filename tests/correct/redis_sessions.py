"""Right sessions in Redis, on a client small enough for faulty ones to change a line of."""

import asyncio
import json
import uuid
from urllib.parse import urlsplit


class RaisingSession:
    """Each call is one command, and a broken connection is the caller's to hear of."""

    timeout = 0.5

    def __init__(self, path, session_id, server):
        self.key = f"{path.name}:{json.dumps(session_id)}"
        self.address = urlsplit(server).hostname, urlsplit(server).port
        self.turn = asyncio.Lock()
        self.streams = None

    async def add_items(self, items):
        if items:
            await self.command("RPUSH", self.key, *map(json.dumps, items))

    async def get_items(self, limit=None):
        texts = await self.command("LRANGE", self.key, -(limit or 0), -1)
        return [] if limit == 0 else list(map(json.loads, texts))

    async def pop_item(self):
        return json.loads(await self.command("RPOP", self.key) or "null")

    async def clear_session(self):
        await self.command("DEL", self.key)

    def close(self):
        if self.streams:
            self.streams[1].close()
        self.streams = None

    def after_error(self, error):
        self.close()

    async def command(self, *words):
        async with self.turn:
            try:
                async with asyncio.timeout(self.timeout):
                    return await self.exchange([str(word).encode() for word in words])
            except BaseException as error:
                self.after_error(error)
                raise

    async def exchange(self, words):
        self.streams = self.streams or await asyncio.open_connection(*self.address)
        parts = (b"$%d\r\n%b\r\n" % (len(word), word) for word in words)
        self.streams[1].write(b"*%d\r\n%b" % (len(words), b"".join(parts)))
        return await self.reply(self.streams[0])

    async def reply(self, reader):
        line = (await reader.readuntil(b"\r\n"))[:-2]
        match line[:1]:
            case b"*":
                return [await self.reply(reader) for _ in range(int(line[1:]))]
            case b"$" if line != b"$-1":
                return (await reader.readexactly(int(line[1:]) + 2))[:-2]
            case b"-":
                raise RuntimeError(line.decode())
        return None


class RetryingSession(RaisingSession):
    """The server remembers each command's answer under a token, so that a retry does nothing."""

    once = """
        local known = redis.call('GET', KEYS[1])
        if known then return cmsgpack.unpack(known) end
        local answer = redis.call(unpack(ARGV))
        redis.call('SET', KEYS[1], cmsgpack.pack(answer), 'EX', 60)
        return answer
    """

    async def command(self, *words):
        words = ("EVAL", self.once, 1, f"{self.key}:{uuid.uuid4()}", *words)
        try:
            return await super().command(*words)
        except OSError, EOFError:
            return await super().command(*words)
