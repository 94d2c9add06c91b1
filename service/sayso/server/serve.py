"""One replica: the HTTP server and its background loops."""

import asyncio
import gc
import socket
from collections.abc import AsyncIterator, Iterator
from contextlib import asynccontextmanager, contextmanager

import asyncpg
import structlog
import uvicorn

from sayso.errors import SaysoError
from sayso.server import middleware
from sayso.server.app import create_app
from sayso.server.delivery.notifications import Notifiers
from sayso.server.delivery.sender import Sender
from sayso.server.http import Service
from sayso.server.jobs import upkeep
from sayso.store import encryption, policies, webhooks
from sayso.store.database_url import for_asyncpg
from sayso.store.pool import Store, connecting


class _Server(uvicorn.Server):
    @contextmanager
    def capture_signals(self) -> Iterator[None]:
        yield  # the command that owns the process handles them


def _listen(host: str, port: int) -> socket.socket:
    try:
        family = socket.AF_INET6 if ":" in host else socket.AF_INET
        return socket.create_server((host, port), family=family, backlog=4096)
    except OSError as error:
        raise SaysoError(
            f"Cannot listen on {host}:{port}: {error.strerror}. Try another --port or --host."
        ) from None


@asynccontextmanager
async def serving(store: Store, host: str, port: int) -> AsyncIterator[str]:
    """Serve while the block lasts, and give the URL. On the way out, long polls answer and requests
    finish.
    """
    if listen_url := store.settings.listen_url:
        listen_url = for_asyncpg(listen_url, "SAYSO_LISTEN_URL")
        with connecting("SAYSO_LISTEN_URL"):
            await (await asyncpg.connect(listen_url, timeout=5)).close()
    service = Service(store)
    notifiers = Notifiers(store.settings.notify)
    listener = _listen(host, port)
    url = f"http://{f'[{host}]' if ':' in host else host}:{listener.getsockname()[1]}"
    async with store.connect() as db, db.transaction():
        await encryption.declare_key(db)
        await webhooks.set_notifiers(db, notifiers.services)
        for warning in (await policies.describe(db)).warnings:
            structlog.get_logger().warning("rule_needs_attention", detail=warning)
    base_url = (store.settings.public_url or url).rstrip("/")
    service.jobs = [*upkeep.jobs(store), Sender(service, notifiers, base_url)]
    server = _Server(
        uvicorn.Config(
            middleware.around(create_app(service), prefix=store.settings.path_prefix),
            interface="asgi3",
            lifespan="off",
            ws="none",
            log_config=None,
            access_log=False,
            server_header=False,
            timeout_keep_alive=75,
            timeout_graceful_shutdown=20,
        )
    )
    loops = [asyncio.create_task(job.run()) for job in service.jobs]
    loops.append(asyncio.create_task(service.waker.listen(listen_url or store.dsn)))
    gc.freeze()  # all that was imported lives on, and need not be searched by every collection
    http = asyncio.create_task(server.serve([listener]))
    try:
        yield url
    finally:
        service.waker.drain()
        server.should_exit = True
        await http
        for loop in loops:
            loop.cancel()
        await asyncio.wait(loops)
