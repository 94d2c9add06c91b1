"""API keys."""

from datetime import datetime
from typing import Annotated, Literal

from msgspec import Meta, Struct

from sayso.wire.base import Body, Name

Role = Literal["worker", "reviewer", "admin"]


class NewKey(Body, frozen=True):
    """`name` is the holder's identity in the audit trail.

    `agents` limits a worker key to those agents.
    """

    name: Name
    role: Role
    groups: Annotated[list[Name], Meta(max_length=100)] = []
    agents: Annotated[list[Name], Meta(min_length=1, max_length=100)] | None = None


class Key(Struct):
    """`key` is the secret. It is given once, on creation or rotation."""

    name: str
    role: Role
    groups: list[str]
    agents: list[str] | None
    created_at: datetime
    rotated_at: datetime | None
    revoked_at: datetime | None
    key: str | None = None
