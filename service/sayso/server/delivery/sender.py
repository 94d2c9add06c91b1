"""Sending deliveries.

Every replica does; each endpoint has slots of its own, so a slow one holds up no other.
"""

import asyncio
import ssl
import time
from collections import Counter
from contextlib import suppress
from datetime import UTC, datetime
from typing import TYPE_CHECKING

import httpx2
import structlog
from standardwebhooks import Webhook

from sayso.errors import ApiError
from sayso.server.delivery import destinations, notifications
from sayso.server.delivery.notifications import Notifiers, NotSent, NotYet
from sayso.server.jobs.job import Job
from sayso.server.replica import Service
from sayso.server.waker import DELIVERIES, Interest
from sayso.store.db.connection import OUTAGE
from sayso.store.delivery import deliveries, webhooks
from sayso.store.delivery.deliveries import Due
from sayso.store.queries import approvals
from sayso.wire.base import encode
from sayso.wire.retry_after import retry_after
from sayso.wire.webhooks import DeliveryAttempt

if TYPE_CHECKING:
    from sayso.server.delivery.slack import Slack

log = structlog.get_logger()

_SLOTS = 8
# Between two deliveries while requests are being served. At least 100 a second still go out.
_PAUSE_IN_TRAFFIC = 0.01


def _why(error: BaseException) -> str:
    """Never the error's own text, which can quote the endpoint's bytes."""
    cause: BaseException | None = error
    while cause := cause and (cause.__cause__ or cause.__context__):
        if isinstance(cause, ssl.SSLCertVerificationError):
            return f"Its certificate was refused: {cause.verify_message.rstrip('.')}."
    return f"No answer: {type(error).__name__}."


class Sender(Job):
    name = "deliveries"

    def __init__(
        self, service: Service, notifiers: Notifiers, base_url: str, slack: "Slack | None"
    ) -> None:
        super().__init__(service.store)
        self._service = service
        self._notifiers = notifiers
        self._base_url = base_url
        self._slack = slack
        self._busy: Counter[str] = Counter()
        self._sending: set[asyncio.Task[None]] = set()
        # A bare transport has no redirects, cookies or proxies. Connections are not kept: they are
        # made to an address, and one that was verified for one host name must not serve another.
        self._http = httpx2.AsyncHTTPTransport(
            limits=httpx2.Limits(max_connections=None, max_keepalive_connections=0)
        )

    async def run(self) -> None:
        with self._service.waker.waiter(Interest([DELIVERIES])) as self._waiter:
            try:
                await super().run()
            finally:
                # Each ends within its timeout. Cut short, it would be sent again, and late.
                await asyncio.gather(*self._sending, return_exceptions=True)

    async def pause(self) -> None:
        await self._waiter.sleep(1)

    async def work(self) -> None:
        async with self.store.connect(background=True) as db:
            taken = await deliveries.take(
                db,
                busy=+self._busy,
                slots=_SLOTS,
                notifiers=[*self._notifiers.services, *([webhooks.SLACK] if self._slack else [])],
                but=self.set_aside,
            )
        for due in taken:
            self._busy[due.webhook_id] += 1
            task = asyncio.create_task(self._send(due))
            self._sending.add(task)
            task.add_done_callback(self._sending.discard)
            await self._service.traffic.give_way(_PAUSE_IN_TRAFFIC)

    async def _send(self, due: Due) -> None:
        try:
            await self._deliver(due)
        except OUTAGE:  # it is still pending, and comes due again
            log.warning("delivery_not_recorded", webhook_id=due.webhook_id, event_id=due.event.id)
        except Exception:
            self.row_failed(due.webhook_id)
        self._busy[due.webhook_id] -= 1
        self._waiter.woken.set()

    async def _deliver(self, due: Due) -> None:
        endpoint = webhooks.open_endpoint(self.store.vault, due.webhook_id, due.endpoint)
        attempt = DeliveryAttempt(datetime.now(UTC), 0)
        began = time.monotonic()
        wait = 0.0
        try:
            async with asyncio.timeout(self.store.settings.webhook_timeout_seconds):
                if not due.enabled:
                    attempt.error = "Not sent: the endpoint is disabled."
                elif self._slack and due.webhook_id == webhooks.SLACK:
                    if due.event.type == "webhook.test":
                        await self._slack.post_a_test()
                    elif "approval_id" in due.event.data:
                        await self._slack.show(due.event)
                elif due.webhook_id in self._notifiers.services:
                    attempt.error = (
                        None
                        if await self._notify(due)
                        else "The service did not accept the message."
                    )
                else:
                    response = await self._post(due, endpoint, attempt.at)
                    attempt.status = response.status_code
                    attempt.error = (
                        None if response.is_success else f"The endpoint answered {attempt.status}."
                    )
                    wait = retry_after(response.headers)
        except NotYet as limit:
            async with self.store.connect(background=True) as db:
                await deliveries.postpone(db, due, seconds=limit.seconds)
            return
        except NotSent as error:
            attempt.error = str(error)
            wait = error.retry_after
        except ApiError as error:
            attempt.error = error.detail
        except Exception as error:  # a peer that hangs up at once raises odd types
            attempt.error = _why(error)
        attempt.seconds = round(time.monotonic() - began, 3)
        async with self.store.connect(background=True) as db:
            await deliveries.record(db, due, attempt, wait)

    async def _notify(self, due: Due) -> bool:
        if "approval_id" in due.event.data:
            async with self.store.connect(background=True) as db:
                approval = await approvals.get(db, due.event.data["approval_id"])
            if not notifications.waits_for_staff(approval):
                return True
        return await self._notifiers.send(
            due.webhook_id, *notifications.message(due.event, self._base_url)
        )

    async def _post(self, due: Due, endpoint: webhooks.Endpoint, now: datetime) -> httpx2.Response:
        secrets = (
            [endpoint.secret, endpoint.old_secret] if due.has_old_secret else [endpoint.secret]
        )
        url = destinations.parse(endpoint.url)
        body = encode(due.event)
        headers = {
            "host": url.netloc.decode(),
            "content-type": "application/json",
            "user-agent": "Sayso",
            "webhook-id": due.event.id,
            "webhook-timestamp": str(int(now.timestamp())),
            "webhook-signature": " ".join(
                Webhook(each).sign(due.event.id, now, body.decode()) for each in secrets
            ),
        }
        *others, last = await destinations.resolve(url, self.store.settings.webhook_networks)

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
