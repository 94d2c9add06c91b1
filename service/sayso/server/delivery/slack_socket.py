"""Keeping open the socket over which Slack sends clicks."""

import asyncio
import time
from collections.abc import Awaitable, Callable
from typing import Any

import structlog
from slack_sdk.errors import SlackApiError
from slack_sdk.socket_mode.aiohttp import SocketModeClient
from slack_sdk.socket_mode.request import SocketModeRequest

from sayso.server import metrics
from sayso.server.delivery.slack import AWAY, QUIET, Slack, error_code, wait_asked
from sayso.server.jobs.job import Job

log = structlog.get_logger()
Listener = Callable[[Any, SocketModeRequest], Awaitable[None]]

_CONNECT_SECONDS = 5
_LONGEST_WAIT_SECONDS = 30


async def _is_working(socket: SocketModeClient) -> bool:
    tasks = [socket.message_processor, socket.message_receiver, socket.current_session_monitor]
    return all(task and not task.done() for task in tasks) and await socket.is_connected()


class SlackSocket(Job):
    """The library's own reconnecting says nothing, and can go on with an address that is spent."""

    name = "Slack socket"

    def __init__(self, app: Slack, listener: Listener) -> None:
        super().__init__(app.store)
        self._web = app.web
        self._listener = listener
        self._socket: Any = None
        self._failed_tries = 0
        self._next_try_at = 0.0

    async def run(self) -> None:
        try:
            await super().run()
        finally:
            await self._close()

    async def work(self) -> None:
        if self._socket:
            if await _is_working(self._socket):
                return
            log.warning("slack_socket_lost")
            await self._close()
        metrics.slack_disconnected.set(1)
        if time.monotonic() < self._next_try_at:
            return
        try:
            await self._open()
        except SlackApiError as error:
            await self._give_up_for_now(error_code(error), at_least=wait_asked(error))
        except AWAY as error:
            await self._give_up_for_now(type(error).__name__)
        else:
            self._failed_tries = 0
            metrics.slack_disconnected.set(0)
            log.info("slack_socket_open")

    async def _open(self) -> None:
        token = self.store.settings.slack_app_token
        opened = await self._web.apps_connections_open(app_token=token)
        self._socket = SocketModeClient(token, QUIET, self._web, auto_reconnect_enabled=False)
        self._socket.socket_mode_request_listeners.append(self._listener)
        self._socket.wss_uri = opened["url"]
        await asyncio.wait_for(self._socket.connect(), _CONNECT_SECONDS)

    async def _give_up_for_now(self, cause: str, *, at_least: float = 0) -> None:
        await self._close()
        seconds = max(min(2**self._failed_tries, _LONGEST_WAIT_SECONDS), at_least)
        self._failed_tries += 1
        self._next_try_at = time.monotonic() + seconds
        log.warning("slack_socket_failed", cause=cause, retry_in_seconds=seconds)

    async def _close(self) -> None:
        socket, self._socket = self._socket, None
        if socket:
            await socket.close()
