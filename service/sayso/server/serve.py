"""One replica: the HTTP server and its background loops."""

import asyncio
import socket
from collections.abc import AsyncIterator, Iterator
from contextlib import asynccontextmanager, contextmanager
from typing import TYPE_CHECKING

import asyncpg
import structlog
import uvicorn

from sayso.errors import SaysoError
from sayso.server import middleware, request_spans
from sayso.server.app import create_app
from sayso.server.delivery.notifications import Notifiers
from sayso.server.delivery.sender import Sender
from sayso.server.identity.oidc import Provider
from sayso.server.jobs import upkeep
from sayso.server.jobs.job import Job
from sayso.server.replica import Service
from sayso.server.turns import Turns
from sayso.store.commands import policies
from sayso.store.content import encryption, search_index
from sayso.store.core import chain
from sayso.store.core.perform import leave_mark
from sayso.store.db.database_url import for_asyncpg
from sayso.store.db.pool import Store, connecting
from sayso.store.delivery import webhooks

if TYPE_CHECKING:
    from sayso.server.delivery.slack import Slack

log = structlog.get_logger()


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


async def _slack(store: Store, base_url: str) -> "tuple[Slack | None, list[Job]]":
    settings = store.settings
    if not (settings.slack_bot_token or settings.slack_app_token or settings.slack_channel):
        return None, []
    try:
        from sayso.server.delivery.slack import Slack
        from sayso.server.delivery.slack_socket import SlackSocket
        from sayso.server.delivery.slack_votes import SlackVotes
    except ImportError:
        raise SaysoError(
            'Slack needs slack_sdk. Install Sayso with its extra: "sayso[slack]".'
        ) from None
    app = await Slack.checked(store, base_url)
    votes = SlackVotes(app)
    return app, [votes, SlackSocket(app, votes.received)]


async def _prepare_database(store: Store, *, notifiers: dict[str, str]) -> None:
    async with store.connect() as db:
        await leave_mark(db)  # after a restore, this places the hold
        await chain.catch_up(db)  # after an upgrade, that is every earlier event
        async with db.transaction():
            await encryption.declare_key(db)
            await webhooks.set_notifiers(db, notifiers)
        await search_index.load_secret(db)
        await search_index.index_earlier_runs(db)  # a job does the rest
        for warning in (await policies.describe(db)).warnings:
            log.warning("rule_needs_attention", detail=warning)


@asynccontextmanager
async def serving(store: Store, host: str, port: int) -> AsyncIterator[str]:
    """Serve while the block lasts, and give the URL. Requests under way finish on the way out."""
    if listen_url := store.settings.listen_url:
        listen_url = for_asyncpg(listen_url, "SAYSO_LISTEN_URL")
        with connecting("SAYSO_LISTEN_URL"):
            await (await asyncpg.connect(listen_url, timeout=5)).close()
    service = Service(store, Turns(store.settings.pool_size))
    notifiers = Notifiers(store.settings.notify)
    listener = _listen(host, port)
    url = f"http://{f'[{host}]' if ':' in host else host}:{listener.getsockname()[1]}"
    base_url = (store.settings.public_url or url).rstrip("/")
    service.provider = await Provider.of(store.settings, f"{base_url}/signin/callback")
    slack, slack_jobs = await _slack(store, base_url)
    own = {webhooks.SLACK: "slack"} if slack else {}
    while True:
        try:
            await _prepare_database(store, notifiers=notifiers.services | own)
            break
        except asyncpg.LockNotAvailableError:  # another replica is at it, or died at it
            log.warning("start_waits_for_a_lock")
    service.jobs = [*upkeep.jobs(store), Sender(service, notifiers, base_url, slack), *slack_jobs]
    app = request_spans.around(create_app(service))
    server = _Server(
        uvicorn.Config(
            middleware.around(app, prefix=store.settings.path_prefix),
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
