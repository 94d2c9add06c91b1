"""What one replica's requests share."""

from dataclasses import dataclass, field

from sayso.server.identity.auth_throttle import AuthThrottle
from sayso.server.identity.oidc import Provider
from sayso.server.jobs.job import Job
from sayso.server.sharing import Sharing
from sayso.server.traffic import Traffic
from sayso.server.turns import Turns
from sayso.server.waker import Waker
from sayso.store.db.pool import Store


@dataclass
class Service:
    store: Store
    turns: Turns
    waker: Waker = field(default_factory=Waker)
    auth_throttle: AuthThrottle = field(default_factory=AuthThrottle)
    sharing: Sharing = field(default_factory=Sharing)
    traffic: Traffic = field(default_factory=Traffic)
    provider: Provider | None = None
    jobs: list[Job] = field(default_factory=list)
    # When each kind of claim is next to be noted as a worker's presence.
    presence_due: dict[str, float] = field(default_factory=dict)
