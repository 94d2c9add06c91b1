"""A loopback proxy in front of PostgreSQL's socket."""

import asyncio
from contextlib import asynccontextmanager, suppress
from urllib.parse import parse_qs, urlsplit


class DatabaseProxy:
    """Counts round trips. `go_silent` makes the open connections drop all that they are sent."""

    def __init__(self, dsn, tls=None):
        self._tls = tls
        self.point_at(dsn)
        self.round_trips = 0
        self._silent = set()
        self._open = set()

    def point_at(self, dsn):
        """New connections go to this server."""
        self._url = urlsplit(dsn)
        self._socket = f"{parse_qs(self._url.query)['host'][0]}/.s.PGSQL.5432"

    def go_silent(self):
        self._silent |= self._open

    def cut(self):
        for writer in self._open:
            writer.close()

    async def _copy(self, reader, writer, client):
        with suppress(ConnectionError):
            while data := await reader.read(2**16):
                if client not in self._silent:
                    self.round_trips += writer is not client
                    writer.write(data)
                    await writer.drain()
        if client not in self._silent:
            writer.close()

    async def _handle(self, reader, client):
        self._open.add(client)
        with suppress(OSError, EOFError, asyncio.CancelledError):
            if self._tls:
                await reader.readexactly(8)  # the SSLRequest
                client.write(b"S")
                await client.start_tls(self._tls)
            answers, server = await asyncio.open_unix_connection(self._socket)
            self._open.add(server)
            await asyncio.gather(
                self._copy(reader, server, client), self._copy(answers, client, client)
            )
        if client not in self._silent:
            client.close()

    @asynccontextmanager
    async def serving(self):
        """Gives the URL that leads through the proxy."""
        listener = await asyncio.start_server(self._handle, "127.0.0.1", 0)
        port = listener.sockets[0].getsockname()[1]
        try:
            yield (
                f"postgresql://{self._url.username}@127.0.0.1:{port}{self._url.path}?sslmode=disable"
            )
        finally:
            listener.close()
            self.cut()
