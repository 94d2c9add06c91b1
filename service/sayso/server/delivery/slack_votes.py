"""Clicks in Slack, as votes. A click is stored before Slack is told that it arrived."""

import asyncio
from contextlib import suppress
from typing import Any

import msgspec
import structlog
from msgspec.structs import replace
from slack_sdk.errors import SlackApiError
from slack_sdk.socket_mode.request import SocketModeRequest

from sayso.errors import ApiError
from sayso.server import wording
from sayso.server.delivery import slack_blocks
from sayso.server.delivery.slack import AWAY, Slack, error_code, wait_asked
from sayso.server.jobs.job import Job
from sayso.store.commands import votes
from sayso.store.db.connection import OUTAGE
from sayso.store.delivery import slack
from sayso.store.delivery.slack import Click
from sayso.store.identity import people
from sayso.store.queries import lookup
from sayso.wire.approvals import Approve, Reject
from sayso.wire.base import Object, checksum, member, objects

_UNKNOWN = (
    "Sayso does not know you as a reviewer, or you last signed in more than {days:g} days ago. "
    "Sign in to its inbox with the address that you have in Slack, and click again."
)
_NO_ADDRESS = (
    "Your vote was not counted: Slack would not tell Sayso who you are ({code}). "
    "Decide in the inbox, and ask an admin to check the app's scopes."
)
_ELSEWHERE = (
    "Your vote was not counted: it reached another Sayso that uses the same Slack app. "
    "Decide with “Open in Sayso”, and ask an admin to give each Sayso an app of its own."
)
# Answers of users.info that another try would not change.
_LASTING = ("missing_scope", "user_not_found", "user_not_visible")


class SlackVotes(Job):
    name = "Slack votes"

    def __init__(self, app: Slack) -> None:
        super().__init__(app.store)
        self._web = app.web
        self._sign_in_url = f"{app.base_url}/signin"
        self._clicked = asyncio.Event()

    async def pause(self) -> None:
        with suppress(TimeoutError):
            await asyncio.wait_for(self._clicked.wait(), 1)
        self._clicked.clear()

    async def received(self, socket: Any, request: SocketModeRequest) -> None:
        """If this raises, Slack gets no acknowledgement, and shows the person that it failed."""
        payload = request.payload
        user = member(payload, "user", "id")
        for action in objects(payload.get("actions")):
            approval_id, _, digest = str(action.get("value")).partition(":")
            click = Click(
                user=user,
                channel=member(payload, "channel", "id"),
                approval_id=approval_id,
                digest=digest,
                approve=action.get("action_id") == slack_blocks.APPROVE,
            )
            if click.approve:
                await self._keep([user, action.get("action_ts"), action["value"]], click)
            elif action.get("action_id") == slack_blocks.REJECT:
                form = slack_blocks.reason_form(msgspec.json.encode(click).decode())
                await self._web.views_open(trigger_id=payload["trigger_id"], view=form)
        view = payload.get("view") or {}
        if (
            payload.get("type") == "view_submission"
            and view.get("callback_id") == slack_blocks.REJECT
        ):
            click = msgspec.json.decode(view["private_metadata"], type=Click)
            reason = member(view, "state", "values", "reason", "reason", "value")
            await self._keep(
                [user, view.get("id")], replace(click, user=user, approve=False, reason=reason)
            )
        await socket.send_socket_mode_response({"envelope_id": request.envelope_id})

    async def _keep(self, identity: list[Any], click: Click) -> None:
        async with self.store.connect() as db:
            await slack.add_click(db, checksum(identity), click)
        self._clicked.set()

    async def work(self) -> None:
        async with self.store.connect(background=True) as db:
            if (taken := await slack.take_click(db, but=self.set_aside)) is None:
                return
        self._clicked.set()  # there may be more
        click_id, sealed = taken
        try:
            await self._vote(slack.open_click(self.store.vault, click_id, sealed))
            wait = None
        except SlackApiError as error:
            structlog.get_logger().warning("slack_vote_postponed", error=error_code(error))
            wait = max(wait_asked(error), 1) if error.response.status_code == 429 else 5
        except (*AWAY, *OUTAGE, ApiError):
            wait = 5
        except Exception:
            self.row_failed(click_id)
            return
        async with self.store.connect(background=True) as db:
            if wait is None:
                await slack.finish_click(db, click_id)
            else:
                await slack.postpone_click(db, click_id, wait)

    async def _address(self, user_id: str) -> str:
        """Empty for a bot, or a member of another workspace: that address is not ours to trust."""
        own = await self._web.auth_test()
        user: Object = (await self._web.users_info(user=user_id))["user"]
        organisation = member(user, "enterprise_user", "enterprise_id")
        is_ours = user.get("team_id") == own["team_id"] or (
            organisation and organisation == own.get("enterprise_id")
        )
        is_doubtful = (
            user.get("deleted") or user.get("is_bot") or user.get("is_email_confirmed") is False
        )
        if is_doubtful or not is_ours:
            return ""
        return member(user, "profile", "email") or ""

    async def _vote(self, click: Click) -> None:
        """Raises if the vote is worth another try."""
        async with self.store.connect(background=True) as db:
            is_ours = await lookup.place_of(db, click.approval_id) is not None
        if not is_ours:
            structlog.get_logger().warning("slack_click_for_another_installation")
            await self._tell(click, _ELSEWHERE)
            return
        try:
            address = await self._address(click.user)
        except SlackApiError as error:
            if (code := error_code(error)) not in _LASTING:
                raise
            await self._tell(click, _NO_ADDRESS.format(code=code))
            return
        body = (
            Approve(digest=click.digest)
            if click.approve
            else Reject(digest=click.digest, message=click.reason)
        )
        async with self.store.connect(background=True) as db:
            person = await people.in_slack(db, address)
        if person is None:
            days = self.store.settings.slack_sign_in_days
            await self._tell(click, _UNKNOWN.format(days=days), link=self._sign_in_url)
            return
        try:
            async with self.store.connect(person, background=True) as db:
                approval = await votes.vote(db, click.approval_id, body)
            wording.require_words_kept(approval, body)
        except ApiError as refusal:
            if refusal.status >= 500:
                raise
            await self._tell(click, refusal.detail)

    async def _tell(self, click: Click, text: str, *, link: str | None = None) -> None:
        """A refusal is final, so the click is not tried again if this fails."""
        for _ in range(3):
            try:
                await self._web.chat_postEphemeral(
                    channel=click.channel,
                    user=click.user,
                    **slack_blocks.private_notice(text, link),
                )
                return
            except (SlackApiError, *AWAY) as error:
                await asyncio.sleep(
                    min(wait_asked(error), 4) if isinstance(error, SlackApiError) else 1
                )
