"""Who may use a route. Every route declares one of these; an admin passes them all."""

from dataclasses import dataclass
from typing import Any, cast

from sayso.errors import ApiError
from sayso.server.http import Http
from sayso.wire.keys import Role


@dataclass(frozen=True)
class Guard:
    roles: tuple[Role, ...]

    async def __call__(self, connection: Any, _handler: Any) -> None:
        request = cast(Http, connection)
        await request.authenticate()
        if request.caller.role not in self.roles:
            need = " or ".join(self.roles)
            raise ApiError("forbidden", f"This needs the role {need}; the key has the role {request.caller.role}.")


admin = Guard(("admin",))
worker = Guard(("worker", "admin"))
reviewer = Guard(("reviewer", "admin"))
anyone = Guard(("worker", "reviewer", "admin"))
