"""Keeping one Slack message for each call up to date. The delivery queue says when."""

import asyncio
import logging
from collections.abc import Awaitable, Callable, Iterator
from contextlib import contextmanager
from http import HTTPStatus
from typing import Self

import aiohttp
import structlog
from slack_sdk.errors import SlackApiError
from slack_sdk.web.async_client import AsyncWebClient

from sayso.domain.approvals.argument_fields import defaults_of
from sayso.errors import SaysoError
from sayso.server.delivery import notifications, slack_blocks
from sayso.server.delivery.notifications import NotSent, NotYet, inert
from sayso.store.core.load import APPROVAL, load
from sayso.store.db.pool import Store
from sayso.store.delivery import slack
from sayso.store.queries import approvals
from sayso.wire.base import member
from sayso.wire.events import Event
from sayso.wire.retry_after import retry_after

# Its messages can quote tokens and what people wrote.
QUIET = logging.getLogger("sayso.slack")
QUIET.disabled = True
AWAY = (aiohttp.ClientError, OSError)
_BAD_TOKEN = (
    "invalid_auth",
    "not_authed",
    "account_inactive",
    "token_revoked",
    "not_allowed_token_type",
)


def error_code(error: SlackApiError) -> str:
    return inert(str(member(getattr(error.response, "data", None), "error")))


def wait_asked(error: SlackApiError) -> float:
    return retry_after({name.lower(): value for name, value in error.response.headers.items()})


@contextmanager
def _refusals_explained() -> Iterator[None]:
    try:
        yield
    except SlackApiError as error:
        status = error.response.status_code
        if status == HTTPStatus.TOO_MANY_REQUESTS:
            raise NotYet(seconds=max(wait_asked(error), 1)) from None
        said = f"Slack answered {status} ({error_code(error)})."
        raise NotSent(said, wait_asked(error)) from None


class Slack:
    def __init__(self, store: Store, base_url: str) -> None:
        settings = store.settings
        if not settings.slack_bot_token.startswith("xoxb-"):
            raise SaysoError(
                "SAYSO_SLACK_BOT_TOKEN must be the app's bot token, which starts with xoxb-."
            )
        if not settings.slack_app_token.startswith("xapp-"):
            raise SaysoError(
                "SAYSO_SLACK_APP_TOKEN must be an app-level token, which starts with xapp-."
            )
        self.store = store
        self.base_url = base_url
        self.web = AsyncWebClient(
            token=settings.slack_bot_token,
            base_url=settings.slack_api_url.rstrip("/") + "/",
            timeout=5,
            logger=QUIET,
            retry_handlers=[],
        )

    @classmethod
    async def checked(cls, store: Store, base_url: str) -> Self:
        """Wrong tokens keep the server from starting. An outage of Slack does not."""
        checked = cls(store, base_url)
        trials: dict[str, Callable[[], Awaitable[object]]] = {
            "SAYSO_SLACK_BOT_TOKEN": checked.web.auth_test,
            "SAYSO_SLACK_APP_TOKEN": lambda: checked.web.apps_connections_open(
                app_token=store.settings.slack_app_token
            ),
        }
        for variable, trial in trials.items():
            try:
                await trial()
            except (SlackApiError, *AWAY) as error:
                if isinstance(error, SlackApiError) and error_code(error) in _BAD_TOKEN:
                    raise SaysoError(f"Slack refuses {variable}: {error_code(error)}.") from None
                structlog.get_logger().warning("slack_unavailable")
                break
        return checked

    async def show(self, event: Event) -> None:
        """Post or update a call's message, as the call is now. Raises NotSent or NotYet."""
        approval_id = event.data["approval_id"]
        while (message := await self._hold(approval_id)) is None:
            await asyncio.sleep(0.1)
        try:
            with _refusals_explained():
                await self._send(event, message)
        finally:
            async with self.store.connect(background=True) as db:
                await slack.release_message(db, approval_id, message)

    async def post_a_test(self) -> None:
        if not (channel := self.store.settings.slack_channel):
            raise NotSent("SAYSO_SLACK_CHANNEL is not set, so there is nowhere to post a test.")
        with _refusals_explained():
            await self.web.chat_postMessage(channel=channel, text="A test from Sayso.")

    async def _hold(self, approval_id: str) -> slack.Message | None:
        async with self.store.connect(background=True) as db:
            return await slack.hold_message(db, approval_id)

    async def _send(self, event: Event, message: slack.Message) -> None:
        approval_id = event.data["approval_id"]
        async with self.store.connect(background=True) as db:
            shown = await approvals.get(db, approval_id)
            stored = (await load(db, APPROVAL.of(approval_id=approval_id))).run.approvals[
                approval_id
            ]
        content = slack_blocks.message(shown, defaults_of(stored.known_call), self.base_url)
        channel = stored.demand.slack or self.store.settings.slack_channel
        if message.channel and message.ts:
            await self.web.chat_update(channel=message.channel, ts=message.ts, **content)
            if event.type == "approval.escalated" and notifications.waits_for_staff(shown):
                # Slack tells nobody of an update.
                await self.web.chat_postMessage(
                    channel=message.channel,
                    thread_ts=message.ts,
                    reply_broadcast=True,
                    unfurl_links=False,
                    text=notifications.message(event, self.base_url)[1],
                )
        elif channel and notifications.waits_for_staff(shown):
            posted = await self.web.chat_postMessage(
                channel=channel, unfurl_links=False, unfurl_media=False, **content
            )
            message.channel = posted["channel"]
            message.ts = posted["ts"]
