"""The server's settings. Each field is the environment variable SAYSO_<FIELD>."""

import base64
import os
import re
from collections.abc import Callable
from ipaddress import IPv4Network, IPv6Network, ip_network
from pathlib import Path
from typing import Annotated, Any, Self, TypeVar
from urllib.parse import urlsplit

import msgspec
from msgspec import Meta

from sayso.errors import SaysoError
from sayso.text import unquoted
from sayso.wire.base import Seconds

T = TypeVar("T")


def _each(variable: str, text: str, read: Callable[[str], T]) -> tuple[T, ...]:
    """A list with commas or spaces between its entries."""
    try:
        return tuple(map(read, text.replace(",", " ").split()))
    except ValueError as error:
        raise SaysoError(f"{variable} is not valid: {error}.") from None


def _key(text: str) -> bytes:
    if not re.fullmatch(r"[\w+/-]{43}=?", text, re.ASCII):
        raise ValueError("a key is 32 bytes in base64, as from `openssl rand -base64 32`")
    return base64.urlsafe_b64decode(text.rstrip("=") + "=")


class Settings(msgspec.Struct, frozen=True):
    # Without one, a private cluster runs in `home`.
    database_url: str | None = None
    # The same database, reached directly, if `database_url` is a transaction pooler: that loses
    # LISTEN.
    listen_url: str | None = None
    home: str = "~/.sayso"
    # The private cluster's programs. By default they are looked for on PATH and in the usual
    # places.
    postgres_bin: str | None = None
    # Connections per replica. Too few queue requests; too many crowd PostgreSQL's max_connections.
    pool_size: Annotated[int, Meta(ge=1, le=1000)] = 10
    # Short: a hiccup costs a worker its run. Long: a dead worker's run waits that long.
    lease_seconds: Annotated[float, Meta(ge=0.5, le=86400)] = 30
    # Attempts at one leg before the run is stuck.
    max_attempts: Annotated[int, Meta(ge=1, le=100)] = 5
    # The wait after a first failed attempt. It triples each time, up to an hour.
    retry_seconds: Annotated[float, Meta(ge=0, le=3600)] = 1
    # Private or loopback ranges that webhooks may point to, as CIDRs.
    webhook_allow: str = ""
    # For one attempt. A delivery whose sender died is taken over after twice this.
    webhook_timeout_seconds: Annotated[float, Meta(ge=0.1, le=120)] = 15
    # The waits between a delivery's attempts.
    webhook_retry_seconds: str = "5, 300, 1800, 7200, 18000, 36000, 50400, 72000, 86400"
    # Apprise URLs to tell about new approvals and stuck runs.
    notify: str = ""
    # Where people reach the inbox, for links. By default, the address that the server listens on.
    public_url: Annotated[str, Meta(pattern=r"^https?://\S+$")] | None = None
    # Keys of 32 bytes in base64. The first encrypts; any others only decrypt.
    encryption_key: str = ""
    # Erase the content of runs this long after they end. By default, never.
    retention_days: Annotated[float, Meta(gt=0, le=36_500)] | None = None

    # Single sign-on by OpenID Connect.
    oidc_issuer: str = ""
    oidc_client_id: str = ""
    oidc_client_secret: str = ""
    # Who gets in: groups, addresses or @domains, with commas between them. Nobody else does.
    oidc_reviewers: str = ""
    oidc_admins: str = ""
    oidc_auditors: str = ""
    oidc_groups_claim: str = "groups"
    # Which agents those reviewers see, as in "finance=payments,refunds; leads=*". By default, all.
    oidc_agents: str = ""
    oidc_tenants: str = ""
    oidc_managed_domains: str = ""
    # A Slack app in Socket Mode. Calls go to the channel that their rule names, or else to this
    # one.
    slack_bot_token: str = ""
    slack_app_token: str = ""
    slack_channel: str = ""
    # How long a sign-in's role and groups count in Slack. Short: reviewers must sign in often.
    # Long: somebody who has left a group can go on approving for it.
    slack_sign_in_days: Annotated[float, Meta(gt=0, le=3650)] = 7
    slack_api_url: Annotated[str, Meta(pattern=r"^https?://\S+$")] = "https://slack.com/api/"

    def __post_init__(self) -> None:
        # A mistake shows at the start, not at first use.
        _ = (
            self.webhook_networks,
            self.webhook_schedule,
            self.encryption_keys,
        )

    @property
    def webhook_networks(self) -> tuple[IPv4Network | IPv6Network, ...]:
        return _each(
            "SAYSO_WEBHOOK_ALLOW", self.webhook_allow, lambda text: ip_network(text, strict=False)
        )

    @property
    def webhook_schedule(self) -> tuple[float, ...]:
        return _each(
            "SAYSO_WEBHOOK_RETRY_SECONDS",
            self.webhook_retry_seconds,
            lambda text: msgspec.convert(text, Seconds, strict=False),
        )

    @property
    def encryption_keys(self) -> tuple[bytes, ...]:
        return _each("SAYSO_ENCRYPTION_KEY", self.encryption_key, _key)

    @classmethod
    def from_env(cls) -> Self:
        values: dict[str, Any] = {}
        for field in msgspec.structs.fields(cls):
            variable = f"SAYSO_{field.name.upper()}"
            if text := unquoted(os.environ.get(variable, "")):
                try:
                    values[field.name] = msgspec.convert(text, field.type, strict=False)
                except msgspec.ValidationError as error:
                    cause = (
                        "it must be a plain number"
                        if re.match("Expected `(int|float).*got `str`", str(error))
                        else error
                    )
                    raise SaysoError(f"{variable} is not valid: {cause}.") from None
        return cls(**values)

    @property
    def path_prefix(self) -> str:
        """The path under which a proxy serves Sayso, with no slash at its end."""
        return urlsplit(self.public_url or "").path.rstrip("/")

    @property
    def home_path(self) -> Path:
        return Path(self.home).expanduser().resolve()

    def __repr__(self) -> str:
        return "Settings(…)"  # several fields are credentials
