"""Sending deliveries.

Every replica does; each endpoint has slots of its own, so a slow one holds up no other.
"""

import asyncio
import ssl
import time
from collections import Counter
from contextlib import suppress
from datetime import UTC, datetime

import httpx2
import structlog
from standardwebhooks import Webhook

from sayso.errors import ApiError
from sayso.server.delivery import destinations, notifications
from sayso.server.delivery.notifications import Notifiers
from sayso.server.waker import Waker
from sayso.store import approvals, deliveries
from sayso.store.connection import OUTAGE
from sayso.store.deliveries import Job
from sayso.store.perform import transact
from sayso.store.pool import Store
from sayso.wire.base import encode
from sayso.wire.retry_after import retry_after
from sayso.wire.webhooks import DeliveryAttempt

log = structlog.get_logger()

_SLOTS = 8


def _why(error: BaseException) -> str:
    """Never the error's own text, which can quote the endpoint's bytes."""
    cause: BaseException | None = error
    while cause := cause and (cause.__cause__ or cause.__context__):
        if isinstance(cause, ssl.SSLCertVerificationError):
            return f"Its certificate was refused: {cause.verify_message.rstrip('.')}."
    return f"No answer: {type(error).__name__}."


class Sender:
    def __init__(self, store: Store, waker: Waker, notifiers: Notifiers, base_url: str) -> None:
        self._store = store
        self._waker = waker
        self._notifiers = notifiers
        self._base_url = base_url
        # A bare transport has no redirects, cookies or proxies. Connections are not kept, because
        # they are made to an address, and one that was verified for one host name must not serve
        # another.
        self._http = httpx2.AsyncHTTPTransport(
            limits=httpx2.Limits(max_connections=None, max_keepalive_connections=0)
        )

    async def run(self) -> None:
        busy: Counter[str] = Counter()

        async def work(job: Job) -> None:
            try:
                await self._deliver(job)
            except OUTAGE:  # it is still pending, and comes due again
                log.warning(
                    "delivery_not_recorded", webhook_id=job.webhook_id, event_id=job.event.id
                )
            except Exception:
                log.exception("delivery_crashed", webhook_id=job.webhook_id, event_id=job.event.id)
            busy[job.webhook_id] -= 1
            waiter.woken.set()

        with self._waker.waiter(lambda signal: "deliveries" in signal) as waiter:
            async with asyncio.TaskGroup() as sending:
                while True:
                    for job in await self._take(+busy):
                        busy[job.webhook_id] += 1
                        sending.create_task(work(job))
                    await waiter.sleep(1)

    async def _take(self, busy: Counter[str]) -> list[Job]:
        try:
            async with self._store.connect() as db:
                return await deliveries.take(
                    db, busy=busy, slots=_SLOTS, notifiers=list(self._notifiers.services)
                )
        except OUTAGE:
            return []
        except Exception:
            log.exception("deliveries_not_taken")
            return []

    async def _deliver(self, job: Job) -> None:
        attempt = DeliveryAttempt(datetime.now(UTC), 0)
        began = time.monotonic()
        wait = 0.0
        try:
            async with asyncio.timeout(self._store.settings.webhook_timeout_seconds):
                if not job.enabled:
                    attempt.error = "Not sent: the endpoint is disabled."
                elif job.webhook_id in self._notifiers.services:
                    attempt.error = (
                        None
                        if await self._notify(job)
                        else "The service did not accept the message."
                    )
                else:
                    response = await self._post(job, attempt.at)
                    attempt.status = response.status_code
                    attempt.error = (
                        None if response.is_success else f"The endpoint answered {attempt.status}."
                    )
                    wait = retry_after(response.headers)
        except ApiError as error:
            attempt.error = error.detail
        except Exception as error:  # a peer that hangs up at once raises odd types
            attempt.error = _why(error)
        attempt.seconds = round(time.monotonic() - began, 3)
        async with self._store.connect() as db:
            await transact(db, lambda db: deliveries.record(db, job, attempt, wait))

    async def _notify(self, job: Job) -> bool:
        if job.event.type == "approval.requested":
            async with self._store.connect() as db:
                if (await approvals.get(db, job.event.data["approval_id"])).status != "pending":
                    return True  # settled already: nobody needs to look
        return await self._notifiers.send(
            job.webhook_id, *notifications.message(job.event, self._base_url)
        )

    async def _post(self, job: Job, now: datetime) -> httpx2.Response:
        url = destinations.parse(job.url)
        body = encode(job.event)
        headers = {
            "host": url.netloc.decode(),
            "content-type": "application/json",
            "user-agent": "Sayso",
            "webhook-id": job.event.id,
            "webhook-timestamp": str(int(now.timestamp())),
            "webhook-signature": " ".join(
                Webhook(each).sign(job.event.id, now, body.decode()) for each in job.secrets
            ),
        }
        *others, last = await destinations.resolve(url, self._store.settings.webhook_networks)

        async def post(address: destinations.Address, connect: float | None) -> httpx2.Response:
            extensions = {"sni_hostname": url.raw_host.decode(), "timeout": {"connect": connect}}
            target = url.copy_with(host=str(address))
            request = httpx2.Request(
                "POST", target, headers=headers, content=body, extensions=extensions
            )
            response = await self._http.handle_async_request(request)
            await response.aclose()  # the body is never read, so its size cannot matter
            return response

        for address in others:
            with suppress(httpx2.ConnectError, httpx2.ConnectTimeout):
                return await post(address, connect=2)
        return await post(last, connect=None)
