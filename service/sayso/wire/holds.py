"""Holds: the emergency stop."""

from datetime import datetime
from typing import Annotated

from msgspec import Meta, Struct

from sayso.wire.base import Body, Name, Words


class NewHold(Body, frozen=True):
    """With no `tool`, `agent` or `tenant`, it stops every call.

    `tool` is the bare name, as in rules. `agent` is the run's, or the one that makes the call.
    """

    reason: Annotated[str, Meta(max_length=2000, pattern=r"\S")]
    tool: Name | None = None
    agent: Name | None = None
    tenant: Name | None = None


class Lift(Body, frozen=True):
    """Sayso's own hold needs `nothing_lost`. If that is false, its open runs stop for an admin."""

    comment: Words | None = None
    nothing_lost: bool | None = None


class HeldCall(Struct, kw_only=True):
    """Without a `tool`, it stands for a run whose calls are not known."""

    run_id: str
    agent: str
    tool: str | None = None
    approval_id: str | None = None
    step_id: str | None = None


class Hold(Struct, kw_only=True):
    """Of a hold that is wider than the reader's own scope, they get only the id and the times.

    A list leaves out these two: `in_flight`, the matching calls that had started already, and
    `calls`, those of the first 500 runs that wait for it.
    """

    id: str
    reason: str | None
    tool: str | None
    agent: str | None
    tenant: str | None = None
    placed_by: str | None
    placed_at: datetime
    # Whether Sayso placed it, as the database may have gone back in time.
    is_automatic: bool = False
    # Whether it ends without a person once every replica has found its last writes.
    may_lift_itself: bool = False
    lifted_by: str | None = None
    lifted_at: datetime | None = None
    comment: str | None = None
    nothing_lost: bool | None = None
    in_flight: list[HeldCall] = []
    calls: list[HeldCall] = []
    warnings: list[str] = []
