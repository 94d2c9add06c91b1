"""Keeping a worker's local MCP servers connected."""

import asyncio
from collections import Counter, defaultdict
from collections.abc import AsyncIterator, Iterable, Iterator
from contextlib import AsyncExitStack, asynccontextmanager, contextmanager, suppress
from typing import Any

from sayso.worker.openai_agents import sdk_private

_PROBE_SECONDS = 10


class _Connection:
    """One connection, in a task of its own: a failing HTTP transport cancels its task."""

    def __init__(self, server: Any) -> None:
        self._server = server
        self._closing = asyncio.Event()
        self._opened: asyncio.Future[None] = asyncio.get_running_loop().create_future()
        self._task = asyncio.create_task(self._hold())

    async def opened(self) -> None:
        await asyncio.shield(self._opened)

    async def close(self) -> None:
        self._closing.set()
        if not self._opened.done():
            self._task.cancel()
        await asyncio.gather(self._task, return_exceptions=True)

    async def _hold(self) -> None:
        server = self._server
        # What the application opened itself is left for it to close.
        applications_own = server.exit_stack
        server.exit_stack = AsyncExitStack()
        server.session = None
        server.invalidate_tools_cache()
        try:
            async with server:
                self._opened.set_result(None)
                await self._closing.wait()
        except BaseException as error:
            if not self._opened.done():
                cut_off = ConnectionError("The connection broke while it was being made.")
                self._opened.set_exception(error if isinstance(error, Exception) else cut_off)
            raise
        finally:
            server.exit_stack = applications_own


class McpConnections:
    """Inside `kept`, a dead connection is replaced. Outside, it is only noticed."""

    def __init__(self) -> None:
        self._own: dict[Any, _Connection] = {}
        self._locks: defaultdict[Any, asyncio.Lock] = defaultdict(asyncio.Lock)
        self._calls: Counter[Any] = Counter()
        self._kept: list[Any] = []

    @asynccontextmanager
    async def kept(self, servers: Iterable[Any]) -> AsyncIterator[None]:
        """Connects the servers that are not connected."""
        added = [server for server in dict.fromkeys(servers) if _has_connection(server)]
        self._kept += added
        try:
            for server in added:
                if server.session is None:
                    await self._connect(server)
            yield
        finally:
            for server in added:
                self._kept.remove(server)
                if server not in self._kept and server in self._own:
                    await self._own.pop(server).close()
                    self._locks.pop(server, None)

    async def _connect(self, server: Any) -> None:
        if server in self._own:
            await self._own[server].close()
        self._own[server] = _Connection(server)
        await self._own[server].opened()

    @contextmanager
    def calling(self, servers: list[Any]) -> Iterator[None]:
        self._calls.update(servers)
        try:
            yield
        finally:
            self._calls -= Counter(servers)

    async def _probe(self, server: Any) -> None:
        if self._calls[server]:  # a server that is busy with a call may be slow to answer
            with suppress(TimeoutError):
                async with asyncio.timeout(1):
                    await _ask_for_tools(server)
            return
        async with asyncio.timeout(_PROBE_SECONDS):
            await _ask_for_tools(server)

    async def confirm(self, server: Any) -> bool:
        """Make sure that the server answers. True if that took a new connection."""
        if server not in self._kept:
            if _has_connection(server):
                await self._probe(server)
            return False
        async with self._locks[server]:
            with suppress(Exception):
                await self._probe(server)
                return False
            await self._connect(server)
            return True

    async def revive(self, servers: Iterable[Any]) -> None:
        """Before a leg. A server that stays down matters only if the leg comes to use it."""
        confirming = (self.confirm(server) for server in servers if server in self._kept)
        await asyncio.gather(*confirming, return_exceptions=True)


def _has_connection(server: Any) -> bool:
    return isinstance(server, sdk_private.private("_MCPServerWithClientSession"))


async def _ask_for_tools(server: Any) -> None:
    """Every version of MCP has this request, and the SDK's cache does not answer it."""
    if server.session is None:
        raise ConnectionError("The server is not connected.")
    await server.session.list_tools()
