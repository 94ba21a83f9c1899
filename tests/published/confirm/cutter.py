"""A proxy on loopback that loses one reply, for the scripts here."""

import asyncio
from contextlib import asynccontextmanager, suppress
from urllib.parse import urlsplit


@asynccontextmanager
async def losing_a_reply(url, to):
    """Yields the proxy's URL. The first request that holds the bytes `to` gets no reply."""
    server, wanted, ends = urlsplit(url), [to], []

    async def serve(from_client, to_client):
        from_server, to_server = await asyncio.open_connection(server.hostname, server.port)
        ends.extend([to_client, to_server])
        doomed = []

        async def requests():
            while data := await from_client.read(65536):
                if wanted and to in data:
                    doomed.append(wanted.pop())
                to_server.write(data)
            to_server.close()

        async def replies():
            while (data := await from_server.read(65536)) and not doomed:
                to_client.write(data)
            to_client.close()

        with suppress(ConnectionError):
            await asyncio.gather(requests(), replies())

    async with await asyncio.start_server(serve, "127.0.0.1", 0) as proxy:
        port = proxy.sockets[0].getsockname()[1]
        try:
            yield url.replace(f"{server.hostname}:{server.port}", f"127.0.0.1:{port}", 1)
        finally:
            for end in ends:
                end.close()
