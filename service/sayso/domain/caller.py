"""Who is asking, and when."""

from collections.abc import Callable
from datetime import datetime, timedelta

from msgspec import Struct

from sayso.domain.gate.holds import Hold
from sayso.errors import ApiError
from sayso.text import fold
from sayso.wire.keys import Role, Via


class Caller(Struct, frozen=True):
    """`agents` and `tenants` are their scope: all else is out of sight. None is no limit."""

    name: str
    role: Role = "admin"
    groups: list[str] = []
    agents: list[str] | None = None
    via: Via = "key"
    # For staff: the id of the person, and every name that they have had.
    person: str | None = None
    names: list[str] = []
    # The folded name of the key that gives them this standing, if one does.
    key: str | None = None
    # Folded.
    tenants: list[str] | None = None

    @property
    def is_limited(self) -> bool:
        return self.agents is not None or self.tenants is not None

    def may_see(self, agent: str, tenant: str | None) -> bool:
        return self.may_run(agent) and self.has_tenant(tenant)

    def has_tenant(self, tenant: str | None) -> bool:
        return self.tenants is None or fold(tenant or "") in self.tenants

    def tenant_meant(self, named: str | None) -> str | None:
        """A caller who has one tenant need not name it."""
        if named is not None or self.tenants is None:
            return named
        if len(self.tenants) == 1:
            return self.tenants[0]
        choices = ", ".join(self.tenants) or "none"
        raise ApiError("invalid_request", f"Name the `tenant`. Yours are: {choices}.")

    def require_tenant(self, named: str | None) -> str | None:
        """The tenant of something that the caller is about to make."""
        tenant = self.tenant_meant(named)
        if not self.has_tenant(tenant):
            raise ApiError("forbidden", f"You are limited to other tenants than {tenant!r}.")
        return tenant

    def require_unlimited(self, what: str) -> None:
        if self.is_limited:
            raise ApiError(
                "forbidden",
                f"You are limited to some agents or tenants, and {what} about all of them. "
                "Use a key with no such limit.",
            )

    def may_run(self, agent: str) -> bool:
        return self.agents is None or agent in self.agents

    def require_agent(self, agent: str) -> None:
        if not self.may_run(agent):
            raise ApiError(
                "forbidden",
                f"This key is limited to other agents than {agent!r}. Use a key that has this one.",
            )


# No key's name has a colon, so nobody can pose as the service or as a rule.
SYSTEM = Caller("sayso:system")


class RequestContext(Struct, frozen=True, kw_only=True):
    """All that a decision needs from outside the stored values. `now` is the database's time."""

    caller: Caller
    now: datetime
    # Gives a new id with the prefix that it is given.
    new_id: Callable[[str], str]
    lease_seconds: float
    max_attempts: int
    retry_seconds: float
    # Gives a name for its arguments that does not reveal them.
    keyed_hash: Callable[..., str]
    # Those in force, and the gate's revision as they were read. Only for a request that may start
    # or show a run.
    holds: list[Hold] = []
    gate_revision: int = 0
    # The request's span, while tracing is on.
    traceparent: str | None = None

    def after(self, seconds: float) -> datetime:
        return self.now + timedelta(seconds=seconds)
