"""Who may use a route. Every route declares one of these; an admin passes them all."""

from dataclasses import dataclass
from typing import Any, cast

from sayso.errors import ApiError
from sayso.server.http import Http
from sayso.store.identity.keys import hashed
from sayso.wire.keys import Role

# For a route whose first statement is `store.load`, which checks the key: that saves a round trip.
LOAD_CHECKS_KEY = {"load_checks_key": True}


@dataclass(frozen=True)
class Guard:
    roles: tuple[Role, ...]

    async def identify(self, request: Http) -> None:
        scheme, _, secret = request.headers.get("authorization", "").strip().partition(" ")
        if scheme.lower() != "bearer" or not (secret := secret.strip()):
            raise ApiError(
                "unauthorized",
                "Send a key as `Authorization: Bearer KEY`. `sayso keys create` makes one.",
            )
        request.scope["auth"] = secret
        key_hash = hashed(secret)
        known = request.service.auth_throttle.known.get(key_hash)
        if known and known.role in self.roles and "load_checks_key" in request.route_handler.opt:
            request.scope["user"] = known
            request.progress.unconfirmed_key = key_hash
        else:
            await request.confirm_key()

    async def __call__(self, connection: Any, _handler: Any) -> None:
        request = cast(Http, connection)
        await self._admit(request)
        request.progress.identify = self._admit

    async def _admit(self, request: Http) -> None:
        await self.identify(request)
        if request.caller.role not in self.roles:
            raise ApiError(
                "forbidden",
                f"This needs the role {' or '.join(self.roles)}; "
                f"the key has the role {request.caller.role}.",
            )


admin = Guard(("admin",))
worker = Guard(("worker", "admin"))
reviewer = Guard(("reviewer", "admin"))
# An auditor reads what a reviewer does, and changes nothing.
reader = Guard(("reviewer", "admin", "auditor"))
reader_or_worker = Guard(("worker", "reviewer", "admin", "auditor"))
admin_or_auditor = Guard(("admin", "auditor"))
# With the web tier, which relays what its users do.
any_role = Guard(("worker", "reviewer", "admin", "app", "auditor"))
any_but_auditor = Guard(("worker", "reviewer", "admin", "app"))
reviewer_or_app = Guard(("reviewer", "admin", "app"))
