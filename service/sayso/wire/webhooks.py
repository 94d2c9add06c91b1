"""Webhook endpoints and deliveries."""

from datetime import datetime
from typing import Annotated, Literal

from msgspec import UNSET, Meta, Struct, UnsetType

from sayso.wire.base import Body, Names

DeliveryStatus = Literal["pending", "delivered", "failed"]


class NewWebhook(Body, frozen=True):
    """`events` holds types or patterns such as `run.*`; by default all.

    `agents` and `tenants` limit it to the events about those.
    """

    url: Annotated[str, Meta(max_length=2000)]
    events: Names | None = None
    agents: Names | None = None
    tenants: Names | None = None


class WebhookChange(Body, frozen=True):
    """What is left out stays as it is. `null` takes a limit away."""

    url: Annotated[str, Meta(max_length=2000)] | UnsetType = UNSET
    events: Names | UnsetType = UNSET
    agents: Names | UnsetType | None = UNSET
    tenants: Names | UnsetType | None = UNSET


class Webhook(Struct):
    """`url` is shown without its query. `secret` is given once, on creation or rotation."""

    id: str
    kind: Literal["webhook", "notifier"]
    url: str
    events: list[str]
    agents: list[str] | None
    enabled: bool
    created_at: datetime
    secret: str | None = None
    tenants: list[str] | None = None


class Rotation(Body, frozen=True):
    """Deliveries are signed with the old secret as well for `overlap_seconds`."""

    overlap_seconds: Annotated[float, Meta(ge=0, le=30 * 86400)] = 86400


class Enabling(Body, frozen=True):
    resend_failed: bool = False


class DeliveryAttempt(Struct):
    at: datetime
    seconds: float
    status: int | None = None
    error: str | None = None


class Delivery(Struct):
    """One event on its way to one endpoint.

    `event_id` is the `webhook-id` header of every attempt.
    """

    event_id: str
    type: str
    status: DeliveryStatus
    attempts: list[DeliveryAttempt]
    due_at: datetime | None
    created_at: datetime
