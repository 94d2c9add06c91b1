"""Holding a run: the heartbeat, and the requests that carry the lease."""

import threading
import time
from contextlib import suppress
from typing import Any, Self, TypeVar

import httpx2

from sayso.client.transport import Transport, path, result_of
from sayso.errors import LeaseLost, SaysoError
from sayso.wire.base import encode
from sayso.wire.runs import Claim, ClaimRequest, Heartbeat, Leased, Started

T = TypeVar("T")

# How long a report waits out an outage. Giving up loses a result that only this process has.
_PATIENCE = 600


class Lease:
    def __init__(self, transport: Transport, started: Started) -> None:
        self._transport = transport
        self.run_id = started.run.id
        self.traceparent = started.run.traceparent
        self.token = started.lease
        self.cancel_requested = started.run.cancel_requested
        self.lost = False
        self._seconds = started.lease_seconds
        self._renewed = time.monotonic()
        self._done = threading.Event()

    def __enter__(self) -> Self:
        # A thread, because a tool that blocks the event loop must not stop the heartbeat.
        threading.Thread(target=self._beat, name="sayso-heartbeat", daemon=True).start()
        return self

    def __exit__(self, *_: object) -> None:
        self._done.set()

    async def post(self, action: str, type: type[T], body: Any) -> T:
        try:
            return await self._transport.send(
                "POST",
                path("runs", self.run_id, action),
                type,
                body,
                repeats_safely=True,
                retry_for=_PATIENCE,
            )
        except LeaseLost:
            self.lost = True
            raise

    async def confirm(self) -> None:
        """Ask the server if the lease may have run out, as after a freeze. Sets `lost`."""
        while not self.lost and time.monotonic() - self._renewed > self._seconds * 0.8:
            with suppress(LeaseLost):
                asked = time.monotonic()
                self._note(asked, await self.post("heartbeat", Heartbeat, Leased(self.token)))

    def _note(self, asked: float, reply: Heartbeat) -> None:
        self._renewed = asked
        self._seconds = reply.lease_seconds
        self.cancel_requested |= reply.cancel_requested

    def _beat(self) -> None:
        pause = self._seconds / 3
        while not self.lost and not self._done.wait(pause):
            asked = time.monotonic()
            try:
                response = self._transport.blocking().post(
                    path("runs", self.run_id, "heartbeat"),
                    content=encode(Leased(self.token)),
                    timeout=max(self._seconds / 3, 1),
                )
                self._note(asked, result_of(response, Heartbeat))
                pause = self._seconds / 3
            except LeaseLost:
                self.lost = True
            except (httpx2.HTTPError, SaysoError):
                pause = min(self._seconds / 3, 0.5)


async def claim_run(transport: Transport, request: ClaimRequest) -> Claim | None:
    claim_or_none: Any = Claim | None
    claim: Claim | None = await transport.send(
        "POST", path("claims"), claim_or_none, request, wait=request.wait
    )
    return claim
