"""Passing a model's text on to the run's followers, a few times a second."""

import asyncio
from contextlib import suppress

from sayso.errors import SaysoError
from sayso.wire.runs import Heartbeat
from sayso.wire.streams import NewText
from sayso.worker.lease import Lease

_GATHER_SECONDS = 0.05
_LONGEST_PIECE = 100_000


class TextRelay:
    """The text of one model response. The model is never kept waiting for the server."""

    def __init__(self, lease: Lease, step_key: str) -> None:
        self._lease = lease
        self._key = step_key
        self._unsent = ""
        self._sent = 0
        self._sending: asyncio.Task[None] | None = None

    def add(self, text: str) -> None:
        self._unsent += text
        if self._sending is None or self._sending.done():
            self._sending = asyncio.create_task(self._send())

    async def _post(self, new: NewText) -> None:
        with suppress(SaysoError):  # a lost lease shows at the next step
            await self._lease.post("text", Heartbeat, new)

    async def _send(self) -> None:
        while self._unsent:
            await asyncio.sleep(_GATHER_SECONDS)
            text = self._unsent[:_LONGEST_PIECE]
            self._unsent = self._unsent[len(text) :]
            await self._post(NewText(self._lease.token, self._key, offset=self._sent, text=text))
            self._sent += len(text)

    async def flush(self) -> None:
        """Before the response is journalled, since a later attempt would not stream it again."""
        if self._sending:
            await asyncio.shield(self._sending)

    async def discard(self) -> None:
        self._unsent = ""
        await self.flush()
        if self._sent:
            await self._post(NewText(self._lease.token, self._key, discard=True))
