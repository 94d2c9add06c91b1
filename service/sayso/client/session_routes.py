"""Requests about one session."""

from typing import Any, TypeVar

from sayso.client.transport import Transport, path

T = TypeVar("T")


class SessionRoutes:
    def __init__(self, transport: Transport, session_id: str, tenant: str | None) -> None:
        self._transport = transport
        self._path = path("sessions", session_id)
        self.session_id = session_id
        self.tenant = tenant

    async def send(
        self, method: str, tail: str, type: type[T], body: Any = None, **query: Any
    ) -> T:
        """`tail` is what follows the session's own path, such as "/items"."""
        query["tenant"] = self.tenant
        return await self._transport.send(method, self._path + tail, type, body, query=query)
