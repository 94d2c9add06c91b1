"""API keys, and people."""

from datetime import datetime
from typing import Annotated, Literal

from msgspec import UNSET, Meta, Struct, UnsetType

from sayso.wire.base import Body, Name, Names

Role = Literal["worker", "reviewer", "admin", "app", "auditor"]
# The ways in which a person arrives. A cookie that was made from a key counts as `key`.
Via = Literal["key", "sso", "slack"]


class NewKey(Body, frozen=True):
    """`name` is the holder's identity in the audit trail.

    `agents` and `tenants` limit the key to those.
    """

    name: Name
    role: Role
    groups: Annotated[list[Name], Meta(max_length=100)] = []
    agents: Names | None = None
    tenants: Names | None = None


class KeyChange(Body, frozen=True):
    """What is left out stays as it is. `null` takes a limit away."""

    groups: Annotated[list[Name], Meta(max_length=100)] | UnsetType = UNSET
    agents: Names | UnsetType | None = UNSET
    tenants: Names | UnsetType | None = UNSET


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
    tenants: list[str] | None = None


class KeyRotation(Body, frozen=True):
    """The old secret keeps working for `overlap_seconds`."""

    overlap_seconds: Annotated[float, Meta(ge=0, le=30 * 86400)] = 0


class Person(Struct):
    """Someone who decides calls.

    `name` is their latest address, or their key's name, and `id` stays the same when that changes.
    `role`, `groups`, `agents` and `tenants` are from their last single sign-on.
    """

    id: str
    name: str
    role: Role | None
    groups: list[str]
    agents: list[str] | None
    last_sign_in_at: datetime | None
    has_key: bool
    disabled: bool
    tenants: list[str] | None = None
