"""API keys, and people."""

from datetime import datetime
from typing import Annotated, Literal

from msgspec import Meta, Struct

from sayso.wire.base import Body, Name

Role = Literal["worker", "reviewer", "admin", "app"]
# The ways in which a person arrives. A cookie that was made from a key counts as `key`.
Via = Literal["key", "sso", "slack"]


class NewKey(Body, frozen=True):
    """`name` is the holder's identity in the audit trail.

    `agents` limits the key to those agents.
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


class KeyRotation(Body, frozen=True):
    """The old secret keeps working for `overlap_seconds`."""

    overlap_seconds: Annotated[float, Meta(ge=0, le=30 * 86400)] = 0


class Person(Struct):
    """Someone who decides calls.

    `name` is their latest address, or their key's name, and `id` stays the same when that changes.
    `role`, `groups` and `agents` are from their last single sign-on.
    """

    id: str
    name: str
    role: Role | None
    groups: list[str]
    agents: list[str] | None
    last_sign_in_at: datetime | None
    has_key: bool
    disabled: bool
