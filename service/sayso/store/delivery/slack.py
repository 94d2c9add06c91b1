"""Which Slack message shows which call, and the clicks that are still to become votes."""

import msgspec
from msgspec import Struct

from sayso.store.content.vault import Vault
from sayso.store.db.connection import Db
from sayso.store.db.statement import Statement

_HOLD_MESSAGE = Statement(
    "hold a Slack message",
    """INSERT INTO slack_messages (approval_id, busy_until)
       VALUES (:approval_id, now() + make_interval(secs => :seconds))
       ON CONFLICT (approval_id) DO UPDATE SET busy_until = excluded.busy_until
       WHERE slack_messages.busy_until <= now() RETURNING channel, ts""",
)
_RELEASE_MESSAGE = Statement(
    "release a Slack message",
    """UPDATE slack_messages SET channel = :channel, ts = :ts, busy_until = now()
       WHERE approval_id = :approval_id""",
)
_ADD_CLICK = Statement(
    "save a Slack click",
    """INSERT INTO slack_clicks (id, click, approval_id, approves)
       VALUES (:id, :click, :approval_id, :approves) ON CONFLICT DO NOTHING""",
)
# No yes overtakes a no that has been postponed.
_TAKE_CLICK = Statement(
    "take a Slack click",
    """UPDATE slack_clicks SET due_at = now() + interval '20 seconds' WHERE id = (
           SELECT id FROM slack_clicks c WHERE due_at <= now() AND id <> ALL (:but)
           AND NOT EXISTS (
               SELECT FROM slack_clicks earlier
               WHERE earlier.due_at IS NOT NULL AND earlier.approval_id = c.approval_id
               AND c.approves AND NOT earlier.approves AND earlier.created_at < c.created_at)
           ORDER BY due_at LIMIT 1 FOR UPDATE SKIP LOCKED)
       RETURNING id, click""",
)
_POSTPONE_CLICK = Statement(
    "postpone a Slack click",
    "UPDATE slack_clicks SET due_at = now() + make_interval(secs => :seconds) WHERE id = :id",
)
_FINISH_CLICK = Statement(
    "finish a Slack click", "UPDATE slack_clicks SET click = NULL, due_at = NULL WHERE id = :id"
)
_FORGET_CLICKS = Statement(
    "forget old Slack clicks",
    "DELETE FROM slack_clicks WHERE created_at < now() - interval '1 day'",
)


class Message(Struct, kw_only=True):
    """Both are None until it has been posted."""

    channel: str | None
    ts: str | None


class Click(Struct, frozen=True, kw_only=True):
    user: str
    channel: str
    approval_id: str
    digest: str
    approve: bool
    reason: str | None = None


async def hold_message(db: Db, approval_id: str) -> Message | None:
    """None while another sender has it."""
    seconds = db.settings.webhook_timeout_seconds
    return await db.row(Message, _HOLD_MESSAGE, approval_id=approval_id, seconds=seconds)


async def release_message(db: Db, approval_id: str, message: Message) -> None:
    await db.execute(
        _RELEASE_MESSAGE, approval_id=approval_id, channel=message.channel, ts=message.ts
    )


async def add_click(db: Db, click_id: str, click: Click) -> None:
    await db.execute(
        _ADD_CLICK,
        id=click_id,
        click=db.vault.pack(click, "slack_clicks.click", click_id),
        approval_id=click.approval_id,
        approves=click.approve,
    )


async def take_click(db: Db, *, but: list[str]) -> tuple[str, bytes] | None:
    """Its id, and its sealed content. It comes due again unless it is finished."""
    return next(
        ((each["id"], each["click"]) for each in await db.records(_TAKE_CLICK, but=but)), None
    )


def open_click(vault: Vault, click_id: str, sealed: bytes) -> Click:
    return msgspec.convert(vault.unpack(sealed, "slack_clicks.click", click_id), Click)


async def postpone_click(db: Db, click_id: str, seconds: float) -> None:
    await db.execute(_POSTPONE_CLICK, id=click_id, seconds=seconds)


async def finish_click(db: Db, click_id: str) -> None:
    await db.execute(_FINISH_CLICK, id=click_id)


async def forget_old_clicks(db: Db) -> None:
    await db.execute(_FORGET_CLICKS)
