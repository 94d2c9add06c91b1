"""Who may use a route. Every route declares one of these; an admin passes them all."""

from dataclasses import dataclass
from typing import Any, cast

from sayso.errors import ApiError
from sayso.server.http import Http
from sayso.wire.keys import Role


@dataclass(frozen=True)
class Guard:
    roles: tuple[Role, ...]

    async def identify(self, request: Http) -> None:
        scheme, _, secret = request.headers.get("authorization", "").strip().partition(" ")
        if scheme.lower() != "bearer" or not (secret := secret.strip()):
            raise ApiError("unauthorized", "Send a key as `Authorization: Bearer KEY`. `sayso keys create` makes one.")
        if (caller := await request.look_up(secret)) is None:
            raise ApiError("unauthorized", "This key is unknown, or has been rotated or revoked.")
        request.scope["user"], request.scope["auth"] = caller, secret

    async def __call__(self, connection: Any, _handler: Any) -> None:
        request = cast(Http, connection)
        await self.identify(request)
        request.scope["state"]["identify"] = self.identify
        if request.caller.role not in self.roles:
            need = " or ".join(self.roles)
            raise ApiError("forbidden", f"This needs the role {need}; the key has the role {request.caller.role}.")


admin = Guard(("admin",))
worker = Guard(("worker", "admin"))
reviewer = Guard(("reviewer", "admin"))
anyone = Guard(("worker", "reviewer", "admin"))
